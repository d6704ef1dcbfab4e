#pragma once

#include <string>
#include <vector>

#include "qwick/model.h"
#include "server/options.h"

// What the operator has chosen for requests that do not choose.
namespace qwick::server {

// Throws an Error now for what would otherwise fail every request.
void check_defaults(const ServerOptions& options, const Model& model);

// Adds the server's system message, unless the conversation begins with one of its own.
void add_system_message(const ServerOptions& options, std::vector<Message>& messages);

// The JSON object of a request's variables for the template, with the server's for those that it lacks.
std::string with_default_arguments(const ServerOptions& options, std::string arguments);

}  // namespace qwick::server
