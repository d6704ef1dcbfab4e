#pragma once

#include "server/core/call.h"

namespace qwick::server::openai {

// Of the fields that we know and do not act on, passes those that cannot change the answer and refuses the rest.
void check_other_fields(Call& call, const Field& body);

}  // namespace qwick::server::openai
