#include "records_binding.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding.h"
#include "plain_rows.h"
#include "records.h"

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
  return nb::make_tuple(records.length, records.lines, records.needs_tidying, records.bad_quote);
}

nb::tuple tidy(Vector<uint8_t> text, Marks marks) {
  const Tidy tidied = on_text(text, marks, tidy_records);
  return nb::make_tuple(bytes_of(tidied.text), bytes_of(tidied.lines), bytes_of(tidied.cells));
}

std::optional<size_t> find_swallowed(Vector<uint8_t> text, Marks marks, const std::vector<bool>& is_number) {
  return on_text(text, marks, [&](auto view, auto dialect) { return find_swallowed_rows(view, dialect, is_number); });
}

nb::object to_python(PlainColumns columns) {
  if (!columns) return nb::none();
  nb::list arrays;
  for (std::vector<double>& column : *columns) arrays.append(to_numpy(std::move(column)));
  return arrays;
}

nb::object plain_csv(Vector<uint8_t> text, Marks marks, const std::vector<CellForm>& forms) {
  return to_python(on_text(text, marks, [&](auto view, auto dialect) {
    return read_plain_csv(view, dialect.delimiter, dialect.quote, forms);
  }));
}

nb::object plain_json(Vector<uint8_t> text, const std::vector<std::string>& names, const std::vector<CellForm>& forms) {
  require(names.size() == forms.size(), "each name needs a form");
  return to_python(on_text(text, {}, [&](auto view, auto) { return read_plain_json(view, names, forms); }));
}

}  // namespace

void bind_records(nb::module_& module) {
  nb::enum_<CellForm>(module, "CellForm")
      .value("UNUSED", CellForm::UNUSED)
      .value("NUMBER", CellForm::NUMBER)
      .value("WHOLE", CellForm::WHOLE)
      .value("BIT", CellForm::BIT);
  module.def("read_plain_csv", plain_csv);
  module.def("read_plain_json", plain_json);
  module.def("scan_records", scan);
  module.def("tidy_records", tidy);
  module.def("find_swallowed_rows", find_swallowed);
}

}  // namespace streameval
