#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/utf8.h"

namespace qwick {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("qwick", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void log_detail(std::string_view line) { logger().log(spdlog::level::debug, printable_line(line)); }

void log_notice(std::string_view line) { logger().log(spdlog::level::info, printable_line(line)); }

void show_log_details(bool show) { logger().set_level(show ? spdlog::level::debug : spdlog::level::info); }

}  // namespace qwick
