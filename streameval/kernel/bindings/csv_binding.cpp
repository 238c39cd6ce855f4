// The Python face of csv.h.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/binding.h"
#include "csv.h"

namespace streameval {
namespace {

using Marks = std::tuple<char, char, char>;

template <class Scan>
auto on_text(Vector<uint8_t> text, Marks marks, Scan scan) {
  const auto [delimiter, quote, escape] = marks;
  require(!escape || escape != quote, "the escape is the quote");
  const Unlocked unlocked(text.size());
  const std::string_view view(reinterpret_cast<const char*>(text.data()), text.size());
  return scan(view, Dialect{delimiter, quote, escape});
}

nb::tuple scan(Vector<uint8_t> text, Marks marks, bool last) {
  const Records records =
      on_text(text, marks, [=](auto view, auto dialect) { return scan_records(view, dialect, last); });
  return nb::make_tuple(records.length, records.lines, records.needs_normalizing, records.bad_quote);
}

nb::tuple normalize(Vector<uint8_t> text, Marks marks) {
  const Normalized normalized = on_text(text, marks, normalize_records);
  return nb::make_tuple(bytes_of(normalized.text), bytes_of(normalized.lines), bytes_of(normalized.cells));
}

std::optional<size_t> find_swallowed(Vector<uint8_t> text, Marks marks, const std::vector<bool>& is_number) {
  return on_text(text, marks, [&](auto view, auto dialect) { return find_swallowed_rows(view, dialect, is_number); });
}

}  // namespace

void bind_csv(nb::module_& module) {
  module.def("scan_records", scan);
  module.def("normalize_records", normalize);
  module.def("find_swallowed_rows", find_swallowed);
}

}  // namespace streameval
