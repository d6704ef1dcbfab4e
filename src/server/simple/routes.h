#pragma once

#include "server/routes.h"

// The two routes of the wrappers that people write around a model: a line of text in, and one out.
namespace qwick::server::simple {

void chat(Call& call);
void generate(Call& call);

JsonText error_body(const Refusal& refusal);

}  // namespace qwick::server::simple
