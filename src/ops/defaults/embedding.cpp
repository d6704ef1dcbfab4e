#include "ops/backend.h"
#include "ops/defaults/plain_math.h"
#include "ops/step_ends.h"

namespace qwick {

void Backend::embed(Matrix table, Rows out) {
  to_upload_.resize(static_cast<size_t>(rows()) * width(out));
  look_up_embeddings(batch(), matrix(table), to_upload_);
  upload(to_upload_, out);
}

void Backend::add_deep_stack(int layer, Rows x) {
  const size_t size = width(x);
  const auto reaches_layer = [&](const Batch::Injection& each) { return each.deep_stack.size() >= (layer + 1) * size; };
  if (std::ranges::none_of(batch().injections, reaches_layer)) return;
  plain::Floats sums = copy_to_host(x, rows());
  for (const Batch::Injection& injection : batch().injections) {
    if (!reaches_layer(injection)) continue;
    plain::add_scaled(&injection.deep_stack[layer * size], 1, size, &sums[injection.row * size]);
  }
  upload(sums, x);
}

}  // namespace qwick
