#pragma once

#include "server/routes.h"

// OpenAI's Responses API, without its stored conversations.
namespace qwick::server::responses {

void respond(Call& call);
void render(Call& call);

}  // namespace qwick::server::responses
