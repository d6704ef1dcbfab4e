#pragma once

#include <nanobind/nanobind.h>

namespace qwick::python {

// Binds the API's options and results, field for field, as far as the Python package uses them.
void bind_structs(nanobind::module_& module);

}  // namespace qwick::python
