// The Python face of the kernel; __init__.pyi describes each name. Callers hold the accumulator's lock.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "chunks.h"
#include "records.h"

using namespace nb::literals;
using namespace streameval;

namespace {

template <class Target>
nb::class_<Target> bind_target(nb::module_& module, const char* name) {
  return nb::class_<Target>(module, name)
      .def("add_binary", add_binary<Target>, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg())
      .def("add_regression", add_regression<Target>, nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("add_labels", add_labels<Target>, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("add_probabilities", add_probabilities<Target>, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg());
}

void create(Summary* self, size_t sums, size_t histograms, std::optional<size_t> max_buckets,
            std::vector<double> cuts) {
  require(max_buckets.value_or(2) >= 2 && std::is_sorted(cuts.begin(), cuts.end()), "too few buckets or unsorted cuts");
  const Resolution resolution{max_buckets.value_or(std::numeric_limits<size_t>::max()), std::move(cuts)};
  const Histogram empty(std::make_shared<const Resolution>(resolution));
  new (self) Summary();
  self->sums.resize(sums);
  self->histograms = std::vector<Histogram>(histograms, empty);
}

size_t size_of(const Summary& summary) {
  size_t buckets = 0;
  for (const Histogram& histogram : summary.histograms) buckets += histogram.buckets().size();
  return buckets;
}

void merge(Summary& summary, Summary& other) {
  require(&summary != &other, "a summary cannot be merged into itself");
  require_shape(other, summary.sums.size(), summary.histograms.size());
  const Unlocked unlocked(size_of(other));
  summary.merge(other);
}

nb::list get_sums(const Summary& summary) {
  nb::list sums;
  for (const ExactSum& sum : summary.sums) sums.append(bytes_of(sum.to_bytes()));
  return sums;
}

void set_sums(Summary& summary, const std::vector<nb::bytes>& sums) {
  require_shape(summary, sums.size(), 0);
  for (size_t i = 0; i < sums.size(); ++i) summary.sums[i] = ExactSum::from_bytes({sums[i].c_str(), sums[i].size()});
}

nb::tuple get_histogram(Summary& summary, size_t which) {
  Histogram& histogram = summary.histograms.at(which);
  {
    const Unlocked unlocked(histogram.buckets().size());
    histogram.settle();
  }
  const size_t n = histogram.buckets().size();
  const nb::bytes table(static_cast<const void*>(nullptr), n * sizeof(Bucket));
  double* out = static_cast<double*>(const_cast<void*>(table.data()));
  for (size_t i = 0; i < n; ++i) {
    const Bucket& bucket = histogram.buckets()[i];
    out[i] = bucket.low, out[n + i] = bucket.high, out[2 * n + i] = bucket.totals[0], out[3 * n + i] = bucket.totals[1];
  }
  return nb::make_tuple(histogram.level(), table);
}

bool set_histogram(Summary& summary, size_t which, int level, Matrix<const double> table) {
  require(table.shape(0) == 4, "a histogram has four rows");
  std::vector<Bucket> buckets(table.shape(1));
  for (size_t i = 0; i < buckets.size(); ++i) buckets[i] = {table(0, i), table(1, i), {table(2, i), table(3, i)}};
  return summary.histograms.at(which).restore(level, std::move(buckets));
}

struct StoredCell {
  uint64_t actual, predicted;
  double weight;
};

nb::bytes get_cells(const Summary& summary) {
  std::vector<StoredCell> cells;
  for (const auto& [cell, weight] : summary.cells) cells.push_back({cell.first, cell.second, weight});
  return bytes_of(cells);
}

void set_cells(Summary& summary, const nb::bytes& bytes) {
  summary.cells.clear();
  for (size_t at = 0; at + sizeof(StoredCell) <= bytes.size(); at += sizeof(StoredCell)) {
    StoredCell cell;
    std::memcpy(&cell, bytes.c_str() + at, sizeof cell);
    summary.cells[{cell.actual, cell.predicted}] = cell.weight;
  }
}

template <class Scan>
auto on_text(Vector<uint8_t> text, Scan scan) {
  const Unlocked unlocked(text.size());
  return scan(std::string_view(reinterpret_cast<const char*>(text.data()), text.size()));
}

nb::tuple scan(Vector<uint8_t> text, char delimiter, bool last) {
  const Records records = on_text(text, [=](auto view) { return scan_records(view, delimiter, last); });
  return nb::make_tuple(records.length, records.lines, records.padded_quote, records.bad_quote);
}

nb::tuple tidy(Vector<uint8_t> text, char delimiter) {
  const Tidy tidied = on_text(text, [=](auto view) { return tidy_records(view, delimiter); });
  return nb::make_tuple(bytes_of(tidied.text), bytes_of(tidied.lines), bytes_of(tidied.cells));
}

}  // namespace

NB_MODULE(_streameval_kernel, module) {
  Argument::find_numpy();
  // Accumulators that live until the interpreter exits are not leaks.
  nb::set_leak_warnings(false);

  module.attr("SUM_SCALE") = ExactSum::SCALE;
  module.attr("MAX_VALUE") = MAX_VALUE;
  module.attr("MAX_WEIGHT") = MAX_WEIGHT;
  module.attr("MIN_WEIGHT") = MIN_WEIGHT;
  module.attr("BINARY_SUMS") = static_cast<int>(BINARY_SUMS);
  module.def("binary_losses", binary_losses, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert());
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set);
  module.def("scan_records", scan);
  module.def("tidy_records", tidy);

  bind_target<Summary>(module, "Summary")
      .def("__init__", create, "sums"_a, "histograms"_a = 0, "max_buckets"_a.none() = nb::none(),
           "cuts"_a = std::vector<double>())
      .def_rw("rows", &Summary::rows)
      .def_rw("skipped", &Summary::skipped)
      .def_rw("weighted", &Summary::weighted)
      .def_rw("improper", &Summary::improper)
      .def_rw("max_error", &Summary::max_error)
      .def_prop_rw("sums", get_sums, set_sums)
      .def_prop_rw("cells", get_cells, set_cells)
      .def_rw("ranks", &Summary::ranks)
      .def_prop_ro("histograms", [](const Summary& summary) { return summary.histograms.size(); })
      .def("histogram", get_histogram)
      .def("restore_histogram", set_histogram)
      .def("merge", merge)
      .def("copy", [](const Summary& summary) { return Summary(summary); });

  bind_target<Groups>(module, "Groups")
      .def(
          "__init__",
          [](Groups* self, std::vector<Summary*> summaries, Vector<int64_t> ids) {
            require(std::count(summaries.begin(), summaries.end(), nullptr) == 0, "a group has no summary");
            const Unlocked unlocked(ids.size());
            new (self) Groups(std::move(summaries), ids.data(), ids.size());
          },
          nb::keep_alive<1, 2>())
      .def("skip", &Groups::skip);
}
