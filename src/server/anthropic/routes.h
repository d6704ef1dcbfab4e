#pragma once

#include "server/routes.h"

// Anthropic's Messages API.
namespace qwick::server::anthropic {

void create_message(Call& call);
void count_tokens(Call& call);

JsonText error_body(const Refusal& refusal);

}  // namespace qwick::server::anthropic
