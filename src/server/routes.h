#pragma once

#include <string_view>

#include "server/core/refusal.h"
#include "server/json/json_text.h"

namespace qwick::server {

class Call;

struct Route {
  // A POST uses the model, and so takes a place in the queue and a thread. A GET is answered at once, however busy the
  // server is.
  std::string_view method;
  std::string_view path;  // a last * stands for anything
  void (*answer)(Call&);
  JsonText (*error_body)(const Refusal&);
  std::string_view prompt_field;  // what an error about the prompt names
  bool is_public = false;         // needs no key, and answers while the model loads
  bool is_polled = false;         // is called too often to be logged
};

// Null if there is none.
const Route* find_route(std::string_view path);

}  // namespace qwick::server
