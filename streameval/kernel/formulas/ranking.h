// The metrics of each query's list of items; __init__.pyi describes the function.
#pragma once

#include <nanobind/nanobind.h>

namespace streameval {

void bind_ranking(nanobind::module_& module);

}  // namespace streameval
