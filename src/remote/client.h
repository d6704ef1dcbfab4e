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
  // If the options name no model, the client takes the one that the server lists.
  Client(const ServerAddress& address, BodyOptions options);

  const std::string& model() const { return options_.model; }
  const std::string& origin() const { return connection_.origin(); }
  bool is_listed() const { return is_listed_; }
  // Returns the model's context length in tokens, or 0 if the server does not say.
  int context() const { return context_; }

  // These work like Model's functions of the same names, but the timings are taken on the client's side.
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
