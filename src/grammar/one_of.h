#pragma once

#include "grammar/schema_scalars.h"

namespace qwick::grammar {

// oneOf is anyOf if no value fits two of its options. Throws if the schema has one for which that cannot be shown.
void require_exclusive_options(SchemaReader& reader, ScalarFinder& scalars, const OrderedJson& schema);

}  // namespace qwick::grammar
