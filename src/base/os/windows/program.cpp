#include "base/os/program.h"

#include "base/os/windows/console.h"
// These need windows.h first.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <winternl.h>

namespace qwick {
namespace {

// The manifest asks for paths of more than 259 characters, but Windows grants that only if an administrator has changed
// the registry. Granting it sets this bit, which the runtime of Go has also set by itself since 2021.
void allow_long_paths() {
  constexpr size_t kFlagsOffset = 3;
  constexpr BYTE kIsLongPathAware = 0x80;
  PROCESS_BASIC_INFORMATION process{};
  NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &process, sizeof(process), nullptr);
  if (process.PebBaseAddress != nullptr)
    reinterpret_cast<BYTE*>(process.PebBaseAddress)[kFlagsOffset] |= kIsLongPathAware;
}

// Windows 11 would otherwise move a program whose window is not in front to the slow cores.
void decline_power_throttling() {
  PROCESS_POWER_THROTTLING_STATE state = {.Version = PROCESS_POWER_THROTTLING_CURRENT_VERSION,
                                          .ControlMask = PROCESS_POWER_THROTTLING_EXECUTION_SPEED};
  SetProcessInformation(GetCurrentProcess(), ProcessPowerThrottling, &state, sizeof(state));
}

}  // namespace

void prepare_process() {
  SetErrorMode(SEM_FAILCRITICALERRORS);  // A drive without a disk gives an error, and no dialog.
  allow_long_paths();
  decline_power_throttling();
  for (const Descriptor descriptor : {kStandardInput, kStandardOutput, kStandardError}) {
    _setmode(descriptor, _O_BINARY);
    if (const std::optional<DWORD> mode = console_mode(descriptor); mode && descriptor != kStandardInput) {
      SetConsoleMode(handle_of(descriptor), *mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
  }
}

// The arguments of main() have been through a code page, which may lack their characters.
std::vector<std::string> program_arguments(int count, char** /*arguments*/) {
  const std::unique_ptr<wchar_t*, FreeLocal> wide(CommandLineToArgvW(GetCommandLineW(), &count));
  std::vector<std::string> arguments;
  for (int i = 1; wide && i < count; ++i) arguments.push_back(from_utf16(wide.get()[i]));
  return arguments;
}

}  // namespace qwick
