#pragma once

#include "server/call.h"
#include "server/json/field.h"

namespace qwick::server::openai {

// Of the fields that we know and do not act on, passes those that cannot change the answer and refuses the rest.
void check_other_fields(Call& call, const Field& body);

// Refuses a field that asks for something, which false and whatever is empty do not.
void require_absent(const Field& field);

}  // namespace qwick::server::openai
