#pragma once

#include <optional>
#include <string>

#include "qwick/types.h"
#include "server/core/clock.h"

namespace qwick::server {

// The periodic line of the log.
class ActivityLog {
 public:
  ActivityLog(Clock::time_point start = Clock::now()) : last_time_(start) {}

  // Describes the activity since the last report. Returns nothing if the model was idle throughout.
  std::optional<std::string> report(const Statistics& now, Clock::time_point time);

 private:
  Statistics last_;
  Clock::time_point last_time_;
};

}  // namespace qwick::server
