#include "base/error.h"
#include "cli/commands.h"

namespace qwick::cli {

int execute(const ServeArguments& /*arguments*/) {
  fail(ErrorKind::kUnsupported, "this build has no server; configure it with -DQWICK_SERVER=ON");
}

int execute(const BatchArguments& /*arguments*/) { return execute(ServeArguments()); }
int execute(const PlanArguments& /*arguments*/) { return execute(ServeArguments()); }

}  // namespace qwick::cli
