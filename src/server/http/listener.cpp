#include "server/http/listener.h"

#include <atomic>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/os/network.h"
#include "server/http/connection.h"

namespace qwick::server::http {
namespace {

Tcp::endpoint resolve(asio::io_context& io, const std::string& host, int port) {
  ErrorCode error;
  // The access check treats "localhost" as loopback, so a hosts file must not be able to resolve it to anything else.
  const asio::ip::address address = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  if (!error) return {address, static_cast<std::uint16_t>(port)};
  const auto found = Tcp::resolver(io).resolve(host, std::to_string(port), error);
  if (error) fail(ErrorKind::kInvalidArgument, "cannot find the address of --host {}: {}", host, error.message());
  return *found.begin();
}

std::string url_of(const Tcp::endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address, endpoint.port());
}

}  // namespace

class Listener::Loop {
 public:
  Loop(ListenerOptions options, Budget& memory, Handler& handler)
      : options_(std::move(options)),
        context_{io_, options_, memory, handler, [this](const auto& connection) { forget(connection); }} {
    const Tcp::endpoint endpoint = resolve(io_, options_.host, options_.port);
    try {
      acceptor_.open(endpoint.protocol());
      prepare_to_listen(static_cast<Socket>(acceptor_.native_handle()));
      acceptor_.bind(endpoint);
      acceptor_.listen(Tcp::acceptor::max_listen_connections);
      url_ = url_of(acceptor_.local_endpoint());
    } catch (const boost::system::system_error& error) {
      fail(ErrorKind::kIo, "cannot listen on {}: {}; choose another --host or --port", url_of(endpoint),
           error.code().message());
    }
  }

  ~Loop() { join(); }

  const std::string& url() const { return url_; }
  bool is_drained() const { return drained_; }

  void start() {
    accept();
    thread_ = std::thread([this] { run(); });
  }

  void drain() {
    asio::post(io_, [this] {
      context_.draining = true;
      acceptor_.close();
      for (const auto& connection : snapshot()) connection->drain();
      drained_ = connections_.empty();
    });
  }

  void stop() {
    join();
    for (const auto& connection : snapshot()) connection->close();
  }

 private:
  void join() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  void run() {
    // The guard keeps the loop running, since a request that is being worked on may have no operation pending here.
    const auto work = asio::make_work_guard(io_);
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& failure) {
        log_notice(fmt::format("a connection failed: {}", failure.what()));
      }
    }
  }

  void accept() {
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (context_.draining) return;
      if (error) return accept_after_a_pause();
      accept();
      if (std::ssize(connections_) >= options_.max_connections) evict_beyond(options_.max_connections - 1);
      const auto connection = std::make_shared<Connection>(std::move(socket), context_);
      connections_.insert(connection);
      connection->start();
    });
  }

  // Accepting fails for want of file descriptors. The pause lets the newest connection bring its request, so that it is
  // not taken for an idle one.
  void accept_after_a_pause() {
    pause_.expires_after(std::chrono::milliseconds(50));
    pause_.async_wait([this](ErrorCode /*never_cancelled*/) {
      if (context_.draining) return;
      evict_beyond(waiting_connections().size() / 2);
      accept();
    });
  }

  using Waiting = std::multimap<Clock::time_point, std::shared_ptr<Connection>>;

  Waiting waiting_connections() const {
    Waiting waiting;
    for (const auto& connection : connections_) {
      if (const auto since = connection->waiting_since()) waiting.emplace(*since, connection);
    }
    return waiting;
  }

  // Closes the connections that have waited longest for their clients, until `count` are left waiting.
  void evict_beyond(size_t count) {
    for (Waiting waiting = waiting_connections(); waiting.size() > count; waiting.erase(waiting.begin())) {
      waiting.begin()->second->close();
    }
  }

  void forget(const std::shared_ptr<Connection>& connection) {
    connections_.erase(connection);
    drained_ = context_.draining && connections_.empty();
  }

  // Returns a copy to iterate over, since closing a connection removes it from the set.
  std::vector<std::shared_ptr<Connection>> snapshot() const { return {connections_.begin(), connections_.end()}; }

  ListenerOptions options_;
  asio::io_context io_;
  Connection::Context context_;
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::string url_;
  std::set<std::shared_ptr<Connection>> connections_;
  std::atomic<bool> drained_ = false;
  std::thread thread_;
};

Listener::Listener(const ListenerOptions& options, Budget& memory, Handler& handler)
    : loop_(std::make_unique<Loop>(options, memory, handler)) {}

Listener::~Listener() = default;

const std::string& Listener::url() const { return loop_->url(); }
void Listener::start() { loop_->start(); }
void Listener::drain() { loop_->drain(); }
bool Listener::is_drained() const { return loop_->is_drained(); }
void Listener::stop() { loop_->stop(); }

}  // namespace qwick::server::http
