#include "base/machine/ascend.h"

#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"

namespace qwick {

int count_ascend_devices(const std::filesystem::path& root) {
  constexpr std::string_view kPrefix = "davinci";
  int count = 0;
  std::error_code unreadable;
  for (const std::filesystem::path& entry : list_folder(root / "dev", unreadable)) {
    const std::string name = utf8_of(entry.filename());
    // Requiring a number excludes davinci_manager, which serves all of the devices and is not one itself.
    if (name.starts_with(kPrefix) && parse_integer<unsigned>(std::string_view(name).substr(kPrefix.size()))) ++count;
  }
  return count;
}

}  // namespace qwick
