#pragma once

#include <nanobind/nanobind.h>

namespace qwick::python {

// The API's options and results, field for field, as far as the package uses them.
void bind_structs(nanobind::module_& module);

}  // namespace qwick::python
