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
  // Returns whether the text so far is certain to be a call, in which case name() is final.
  bool is_call() const;
  const std::string& name() const { return name_; }
  // Returns the arguments' new events, with depths as if the arguments were a document of their own.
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
  bool has_strange_member_ = false;  // An unknown member might be the arguments in some other form.
};

}  // namespace qwick
