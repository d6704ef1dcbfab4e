#include "server/rpc/gateway.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/drivers.h"
#include "base/os/process.h"
#include "base/strings/strings.h"
#include "server/core/direct_channel.h"
#include "server/request/choices.h"
#include "server/request/conversation.h"
#include "server/request/defaults.h"
#include "server/request/model_choice.h"
#include "server/request/passages.h"
#include "server/request/sampling.h"
#include "server/request/thinking.h"

namespace qwick::server::rpc {
namespace {

JsonText error_body(const Refusal& refusal) { return JsonText::object({{"message", refusal.what()}}); }

constexpr Route kWhole = {"POST", "/QwenService/Generate", nullptr, error_body, "text"};
constexpr Route kStreamed = {"POST", "/QwenService/GenerateStream", nullptr, error_body, "text"};
constexpr Route kEmbed = {"POST", "/QwenService/Embed", nullptr, error_body, "texts"};
constexpr Route kRerank = {"POST", "/QwenService/Rerank", nullptr, error_body, "documents"};

// Looks for the gRPC module beside the program, as in a build folder or a wheel, and where `cmake --install` puts it.
// The module is never unloaded.
decltype(&qwick_start_grpc) load_module() {
  require_system_support(OptionalPart::kGrpc);
  std::error_code ignored;
  const std::filesystem::path folder = program_folder();
  for (const auto& path : {folder / QWICK_GRPC_MODULE, folder / QWICK_MODULES_FROM_PROGRAM / QWICK_GRPC_MODULE}) {
    if (folder.empty() || !std::filesystem::exists(path, ignored)) continue;
    const Symbols module = open_library({path});
    void* start = module ? module("qwick_start_grpc") : nullptr;
    if (start == nullptr)
      fail(ErrorKind::kUnsupported, "--grpc-port: cannot load gRPC: {}", describe_library_failure());
    return reinterpret_cast<decltype(&qwick_start_grpc)>(start);
  }
  fail(ErrorKind::kUnsupported,
       "--grpc-port: this copy of qwick lacks {}; build it again after `sudo apt-get install libgrpc++-dev "
       "libprotobuf-dev protobuf-compiler protobuf-compiler-grpc`",
       QWICK_GRPC_MODULE);
}

std::string address_of(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

void require(bool holds, const char* field, std::string_view rule) {
  if (!holds) throw Refusal(400, "invalid_value", fmt::format("{} {}", field, rule), field);
}

// The model checks the rest.
void check(const Request& request) {
  require(!request.messages.empty() || !trim_space(request.text).empty(), "text",
          "is empty, and there are no messages");
  require(request.max_length >= 0, "max_length", "must not be negative");
  require(request.messages.size() <= kMaxMessages, "messages", fmt::format("may be at most {}", kMaxMessages));
  const std::optional<std::string> problem = find_problem_with_stops(request.options.stop);
  require(!problem, "stop", problem.value_or(""));
}

Reply generate(Call& call, Request& request) {
  check(request);
  choose_model(call, request.model);
  if (request.max_length > 0) request.options.max_tokens = request.max_length;
  if (request.think) switch_thinking(call, *request.think, request.options);
  if (!request.text.empty()) request.messages.push_back({.role = "user", .content = std::move(request.text)});
  add_system_message(call.service().options, request.messages);

  Choices choices(call, request.on_delta ? Choices::Delivery::kStreamed : Choices::Delivery::kWhole);
  choices.start_chat(request.messages, request.options);
  while (const std::optional<Choices::Piece> piece = choices.next()) {
    if (request.on_delta && !piece->chunk.delta.empty()) request.on_delta(piece->chunk.delta);
  }
  return choices.reply(0);
}

}  // namespace

Gateway::Gateway(Service& service) : service_(service), guard_(service.options.access, service.options.host) {
  const ServerOptions& options = service.options;
  const std::string address = address_of(options.host, *options.grpc_port);
  transport_.reset(load_module()({.address = address,
                                  .defaults = options.generation,
                                  .max_message_bytes = static_cast<int>(service.memory_limits.body_bytes),
                                  .max_buffered_bytes = service.memory_limits.request_bytes,
                                  .max_calls = max_admitted_requests(options),
                                  .client_timeout = options.limits.client_timeout},
                                 *this));
  if (!transport_) fail(ErrorKind::kIo, "cannot listen for gRPC on {}; choose another --grpc-port", address);
  log_notice(fmt::format("listening for gRPC on {}", address_of(options.host, transport_->port())));
}

void Gateway::drain() {
  is_draining_ = true;
  refresh_health();
}

Response Gateway::answer(Request request) {
  return run(request.on_delta ? kStreamed : kWhole, request,
             [&](Call& call, Response& response) { response.reply = generate(call, request); });
}

Response Gateway::answer(const PoolingRequest& request) {
  return run(request.query ? kRerank : kEmbed, request, [&](Call& call, Response& response) {
    choose_model(call, request.model, request.query ? Task::kRerank : Task::kEmbed);
    if (request.query) {
      response.scores = score(call, {&*request.query, 1}, request.passages, request.options);
    } else {
      response.embeddings = embed(call, request.passages, request.options, kValueInBase64Bytes);
    }
    response.prompt_tokens = static_cast<int>(call.record().usage.prompt_tokens);
  });
}

Response Gateway::run(const Route& route, const Envelope& envelope, const std::function<void(Call&, Response&)>& work) {
  const auto channel = std::make_shared<DirectChannel>(envelope.has_left);
  http::Request head = {
      .method = "POST", .headers = envelope.metadata, .peer = envelope.peer, .memory = Reservation(service_.memory)};
  const std::string_view key = head.api_key.emplace(presented_key(service_.options.access, head));
  Call call(service_, &route, std::move(head), channel, {});
  Response response;
  call.run([&](Call& started) {
    guard_.check_key({.api_key = key});
    service_.require_model();
    if (is_draining_) throw Refusal(503, "shutting_down", "the server is shutting down");
    started.admit_request();
    started.memory().charge(envelope.bytes);
    started.memory().begin_preparation(envelope.bytes);
    work(started, response);
  });
  call.finish();

  const RequestRecord& record = call.record();
  response.status = record.status;
  if (record.status != 200) response.error = Field::parse(channel->response().body, 2)["message"].string();
  response.request_id = record.id;
  if (record.status == 200) response.warnings = record.warnings;
  response.seconds = seconds_since(record.start);
  return response;
}

}  // namespace qwick::server::rpc
