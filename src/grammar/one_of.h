#pragma once

#include "grammar/schema_scalars.h"

namespace qwick::grammar {

// oneOf is compiled as anyOf, which is right only if no value fits two of its options. This throws if the schema has a
// oneOf for which that cannot be shown.
void require_exclusive_options(SchemaReader& reader, ScalarFinder& scalars, const OrderedJson& schema);

}  // namespace qwick::grammar
