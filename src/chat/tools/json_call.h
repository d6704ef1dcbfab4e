#pragma once

#include <string>

#include "chat/tools/loose_json.h"

namespace qwick {

// Takes {"name": ..., "arguments": ...} apart as it comes, in either order.
class JsonCall {
 public:
  void push(char c);
  void finish();

  bool is_done() const { return json_.is_done(); }
  bool is_in_string() const { return json_.is_in_string(); }
  // Whether it is sure to be a call, of this name.
  bool is_call() const;
  const std::string& name() const { return name_; }
  // The events of the arguments since the last time, with the depths that they would have alone.
  JsonEvents take_arguments();

 private:
  enum class Member { kName, kArguments, kOther };

  void sort_events();
  void sort_argument(JsonEvent event);

  LooseJson json_;
  LooseJson quoted_arguments_;  // for an object that was written into a string
  JsonEvents events_, arguments_;
  Member member_ = Member::kOther;
  std::string name_;
  bool has_name_ = false;
  bool has_arguments_ = false;
  bool has_strange_member_ = false;  // which might be the arguments, in some form that we do not know
};

}  // namespace qwick
