// The metrics of each query's list of items; __init__.pyi describes the function.
#pragma once

#include <nanobind/nanobind.h>

namespace streameval {

void bind_queries(nanobind::module_& module);

}  // namespace streameval
