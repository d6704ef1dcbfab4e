#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "qwick/model.h"
#include "server/options.h"

namespace qwick::server {

// Returns the most memory that a server with these options takes for itself, for ModelOptions::reserved_bytes.
std::uint64_t reserved_bytes_for(const ServerOptions& options);

// Listens from its construction on, and tells clients to wait until it is given a model.
class Server {
 public:
  explicit Server(const ServerOptions& options);
  // Ends what is still under way with an error, and waits for its threads.
  ~Server();

  // Such as "http://127.0.0.1:8000".
  const std::string& url() const;
  // Returns the most memory that the server takes for itself, for ModelOptions::reserved_bytes.
  std::uint64_t reserved_bytes() const;

  // The model must outlive the server. Throws if the options do not suit it.
  void serve(Model& model);
  // Logs what the model has done since the last call, unless that is nothing.
  void log_activity();

  // Takes no more requests, and lets those under way finish.
  void drain();
  bool is_drained() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace qwick::server
