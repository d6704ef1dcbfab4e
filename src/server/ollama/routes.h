#pragma once

#include "server/routes.h"

// Ollama's API, for the one model that is served.
namespace qwick::server::ollama {

void chat(Call& call);
void generate(Call& call);
void list_models(Call& call);
void show_model(Call& call);
void report_version(Call& call);

JsonText error_body(const Refusal& refusal);

}  // namespace qwick::server::ollama
