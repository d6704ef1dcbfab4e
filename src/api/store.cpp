#include "qwick/store.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "api/load/locate.h"
#include "api/load/model_check.h"
#include "api/load/named_files.h"
#include "base/log.h"
#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"
#include "calibration/calibrator.h"
#include "formats/convert/convert.h"
#include "hub/hub.h"
#include "hub/inventory.h"
#include "hub/store.h"
#include "names/model_names.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

struct Entry {
  StoredModel model;
  std::optional<Download> download;
  std::string mark;  // the source_mark() of its source
  std::vector<fs::path> conversions;
};

// This resolves a path as find_source() does: if the file itself is a symbolic link, that link is not followed.
std::string mark_of(const fs::path& model) {
  return source_mark(fs::is_directory(model) ? real_path(model)
                                             : real_path_so_far(absolute_path(model).parent_path()) / model.filename());
}

std::vector<Entry> read_entries(const StoreOptions& options) {
  std::vector<Entry> entries;
  for (const Download& download : list_downloads(options)) {
    entries.push_back({.model = {.name = download.name.text(),
                                 .hub = std::string(download.site->id),
                                 .revision = download.revision,
                                 .path = utf8_of(download.model.value_or("")),
                                 .downloaded_bytes = total_bytes(download.files)},
                       .download = download,
                       .mark = download.model ? mark_of(*download.model) : ""});
  }
  const fs::path folder = converted_models_folder(options);
  const bool lists_own_files = !options.hub && options.revision.empty();
  std::vector<fs::path> files;
  if (fs::is_directory(folder)) files = list_folder(folder);
  // The record of a check belongs to a model that is listed anyway, and is no reason to list one.
  const auto is_model = [](const fs::path& file) { return file.extension() != kCheckRecordExtension; };
  std::ranges::partition(files, is_model);
  for (const fs::path& file : files) {
    const std::optional<ConvertedName> name = parse_converted_name(file);
    if (!name) continue;
    const auto owns = [&](const Entry& entry) {
      return entry.mark == name->source_mark && (entry.download || entry.model.name == name->model);
    };
    if (lists_own_files && is_model(file) && std::ranges::none_of(entries, owns))
      entries.push_back({.model = {.name = name->model}, .mark = name->source_mark});
    for (Entry& entry : entries) {
      if (owns(entry)) entry.conversions.push_back(file);
    }
  }
  for (Entry& entry : entries) entry.model.converted_bytes = total_bytes(entry.conversions);
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tie(entry.model.name, entry.model.hub, entry.model.revision);
  });
  return entries;
}

std::vector<Entry> find_entries(std::string_view name, const StoreOptions& options) {
  const std::vector<Entry> all = read_entries(options);
  std::vector<Entry> found;
  std::vector<std::string> similar;
  const std::string wanted = to_lower_case(hub_name_for(name).value_or(std::string(name)));
  for (const Entry& entry : all) {
    const std::string listed = to_lower_case(entry.model.name);
    if (listed == wanted) found.push_back(entry);
    if (listed.starts_with(wanted.substr(0, wanted.find(':')))) similar.push_back(entry.model.name);
  }
  if (const fs::path path = local_path_of(std::string(name)); found.empty() && fs::exists(path)) {
    const std::string mark = source_mark(find_source(path).path);
    std::ranges::copy_if(all, std::back_inserter(found),
                         [&](const Entry& entry) { return !entry.download && entry.mark == mark; });
  }
  if (!found.empty()) return found;
  fail(ErrorKind::kNotFound, "the store {} has no {}; {}", store_root(options), name,
       similar.empty() ? "see qwick list" : fmt::format("it has {}", fmt::join(similar, ", ")));
}

}  // namespace

std::string pull_model([[maybe_unused]] const PullOptions& options) {
#ifdef QWICK_HUB
  const FetchedModel fetched = fetch_model({.name = hub_name_for(options.model).value_or(options.model),
                                            .store = options.store,
                                            .refresh = true,
                                            .local_folder = to_path(options.local_folder),
                                            .on_progress = options.on_progress,
                                            .checks = download_checks()});
  return utf8_of(fetched.path);
#else
  fail(ErrorKind::kUnsupported, "this build cannot download; build it with QWICK_HUB on");
#endif
}

std::string convert_model(const ConvertOptions& options) {
  if (options.folder.empty() && !options.calibrate)
    fail(ErrorKind::kInvalidArgument, "there is no folder to convert into");
  if (options.calibrate && options.quantization.value_or(Quantization::kQ4) != Quantization::kQ4) {
    fail(ErrorKind::kInvalidArgument, "only q4 is calibrated; the wider types are close to the original without it");
  }
  const int threads = choose_threads(options.threads).value;
  NamedFiles files = find_files(options.model, options.store, options.on_progress);
  check_and_repair(files);
  const ModelSource source = source_of(files);
  if (options.calibrate && evident_task(source) != Task::kGenerate) {
    fail(ErrorKind::kInvalidArgument, "only chat models are calibrated; {} runs at q8, which needs none",
         options.model);
  }
  const Quantization quantization = options.quantization.value_or(usual_quantization(evident_task(source)));
  const bool is_fixed = !source.fixed_weights.empty() || source.kind == ModelSource::Kind::kConverted;
  if (options.calibrate && is_fixed) {
    fail(ErrorKind::kInvalidArgument,
         "{} keeps the values that it has, so it cannot be calibrated; name the original checkpoint", options.model);
  }
  note_if_fixed(source, options.quantization);
  const ConversionRequest in_store = {.source = source,
                                      .quantization = quantization,
                                      .store = options.store,
                                      .threads = threads,
                                      .on_progress = options.on_progress,
                                      .calibrate = true};
  if (options.folder.empty()) return utf8_of(open_conversion(in_store).path);

  const fs::path destination = to_path(options.folder) / kConvertedFileName;
  const bool may_be_stored = !is_fixed && quantization == Quantization::kQ4;
  if (const std::optional<Conversion> stored = may_be_stored ? find_calibrated(in_store) : std::nullopt) {
    log_notice("copying the calibrated conversion that the store has");
    stored->file.copy_to(destination);
  } else {
    ThreadPool pool(threads);
    convert(source, quantization, destination, pool, options.on_progress, {},
            options.calibrate ? calibrate_on_cpu(pool) : nullptr);
  }
  return utf8_of(destination);
}

std::vector<StoredModel> list_models(const StoreOptions& options) {
  std::vector<StoredModel> models;
  for (Entry& entry : with_file_errors([&] { return read_entries(options); })) models.push_back(std::move(entry.model));
  return models;
}

std::vector<StoredModel> remove_model(std::string_view name, const StoreOptions& options) {
  return with_file_errors([&] {
    std::vector<StoredModel> removed;
    for (const Entry& entry : find_entries(name, options)) {
      if (entry.download) remove_download(*entry.download);
      // The conversions stay while their source file exists, since another name may still lead to it.
      const fs::path source = to_path(entry.model.path);
      const bool is_gone = source.empty() || fs::is_directory(source) || !fs::exists(source);
      for (const fs::path& file : is_gone ? entry.conversions : std::vector<fs::path>()) remove_file(file);
      removed.push_back(entry.model);
    }
    return removed;
  });
}

}  // namespace qwick
