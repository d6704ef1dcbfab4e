#pragma once

#include <string_view>

namespace qwick {

// Lines go to standard error, made printable. Details show only after show_log_details(true).
void log_detail(std::string_view line);
void log_notice(std::string_view line);
void show_log_details(bool show);

}  // namespace qwick
