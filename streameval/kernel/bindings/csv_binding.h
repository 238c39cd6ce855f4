// The Python face of csv.h; __init__.pyi describes each name.
#pragma once

#include <nanobind/nanobind.h>

namespace streameval {

void bind_csv(nanobind::module_& module);

}  // namespace streameval
