// The extension module. __init__.pyi describes each name.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/binding.h"
#include "loops.h"

using namespace streameval;

NB_MODULE(_streameval_kernel, module) {
  // Accumulators that live until the interpreter exits are not leaks.
  nb::set_leak_warnings(false);

  module.attr("MAX_VALUE") = MAX_VALUE;
  module.attr("MAX_WEIGHT") = MAX_WEIGHT;
  module.attr("MIN_WEIGHT") = MIN_WEIGHT;
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set);
  bind_formulas(module);
  bind_recipe(module);
  bind_store(module);
  bind_selection(module);
  bind_csv(module);
  bind_ranking(module);
}
