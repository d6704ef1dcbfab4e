#pragma once

#include <span>
#include <string>
#include <string_view>

#include "remote/connection.h"
#include "remote/request_body.h"

namespace qwick::remote {

// A model on any server that speaks OpenAI's API. One thread at a time may use it.
class Client {
 public:
  // With no model named, it takes the one that the server lists.
  Client(const ServerAddress& address, BodyOptions options);

  const std::string& model() const { return options_.model; }
  const std::string& origin() const { return connection_.origin(); }
  bool is_listed() const { return is_listed_; }
  // In tokens; 0 if the server does not say.
  int context() const { return context_; }

  // As Model's, timed at this end.
  CountedReply chat(std::span<const Turn> turns, const GenerateOptions& options);
  CountedReply complete(std::string_view prompt, const GenerateOptions& options);

 private:
  void look_up_model();
  CountedReply stream(std::string_view route, const std::string& body, const GenerateOptions& options);

  Connection connection_;
  BodyOptions options_;
  bool is_listed_ = false;
  int context_ = 0;
};

}  // namespace qwick::remote
