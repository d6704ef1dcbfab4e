#include "server/simple/sessions.h"

#include <algorithm>
#include <utility>

namespace qwick::server::simple {
namespace {

std::uint64_t bytes_of(const Turn& turn) { return 2 * sizeof(Turn) + turn.question.size() + turn.answer.size(); }

}  // namespace

std::vector<Turn> Sessions::history(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto session = std::ranges::find(sessions_, id, &Session::id);
  return session != sessions_.end() ? session->turns : std::vector<Turn>();
}

void Sessions::append(const std::string& id, Turn turn) {
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(sessions_, id, &Session::id); known != sessions_.end()) {
    sessions_.splice(sessions_.begin(), sessions_, known);
  } else {
    sessions_.push_front({.id = id});
  }
  Session& latest = sessions_.front();
  bytes_ += bytes_of(turn);
  latest.turns.push_back(std::move(turn));

  while (sessions_.size() > kMaxSessions || (bytes_ > max_bytes_ && sessions_.size() > 1)) {
    drop_oldest(sessions_.back(), sessions_.back().turns.size());
    sessions_.pop_back();
  }
  while (bytes_ > max_bytes_) drop_oldest(latest, (latest.turns.size() + 1) / 2);
}

void Sessions::keep_last(const std::string& id, size_t turns) {
  const std::lock_guard lock(mutex_);
  const auto session = std::ranges::find(sessions_, id, &Session::id);
  if (session != sessions_.end() && session->turns.size() > turns) drop_oldest(*session, session->turns.size() - turns);
}

void Sessions::drop_oldest(Session& session, size_t turns) {
  for (size_t i = 0; i < turns; ++i) bytes_ -= bytes_of(session.turns[i]);
  session.turns.erase(session.turns.begin(), session.turns.begin() + turns);
  session.turns.shrink_to_fit();
}

}  // namespace qwick::server::simple
