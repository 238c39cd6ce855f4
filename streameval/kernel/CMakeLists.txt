cmake_minimum_required(VERSION 3.18...3.31)
project(streameval LANGUAGES CXX)

option(STREAMEVAL_WERROR "Treat compiler warnings as errors" OFF)
set(STREAMEVAL_SANITIZE "" CACHE STRING "The sanitizers to build with: address,undefined or thread")
set(STREAMEVAL_BASELINE_LANES 2 CACHE STRING "8 tries the AVX-512 width on a processor without it")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Every row must give the same bits on every machine: no fast-math, and no fused multiply-add but our own.
add_library(options INTERFACE)
target_include_directories(options INTERFACE .)
if(MSVC)
  target_compile_options(options INTERFACE /fp:strict)
else()
  target_compile_options(options INTERFACE -fno-fast-math -ffp-contract=off -Wall -Wextra -Wno-psabi)
  if(STREAMEVAL_WERROR)
    target_compile_options(options INTERFACE -Werror)
  endif()
  if(STREAMEVAL_SANITIZE)
    target_compile_options(options INTERFACE -g1 -O1 -fsanitize=${STREAMEVAL_SANITIZE} -fno-sanitize-recover=all)
    target_compile_definitions(options INTERFACE _GLIBCXX_ASSERTIONS)
    set(keep_symbols NOSTRIP)
    target_link_options(options INTERFACE -fsanitize=${STREAMEVAL_SANITIZE})
  endif()
endif()

nanobind_add_module(_streameval_kernel STABLE_ABI NOMINSIZE ${keep_symbols} NB_SUPPRESS_WARNINGS
  csv.cpp dispatch.cpp sorting.cpp
  bindings/csv_binding.cpp bindings/formulas_binding.cpp bindings/module.cpp bindings/recipe_binding.cpp
  bindings/rows_binding.cpp bindings/selection_binding.cpp bindings/store_binding.cpp
  formulas/auc.cpp formulas/ranking.cpp
  histogram/histogram.cpp histogram/rank_bitmap.cpp histogram/repeated_scores.cpp histogram/ties.cpp
  store/budget.cpp store/compaction.cpp store/decoding.cpp store/directory.cpp store/encoding.cpp store/feed.cpp
  store/merging.cpp store/places.cpp store/reader.cpp store/segment.cpp store/shard.cpp store/store.cpp
  store/summary.cpp store/table.cpp store/tasks.cpp store/vocabulary.cpp
  sums/exact_sum.cpp sums/exacts.cpp sums/rounding.cpp)
target_link_libraries(_streameval_kernel PRIVATE options Threads::Threads)
# Parsing these again would take much of each file's time to compile.
target_precompile_headers(_streameval_kernel PRIVATE
  <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex> <numeric> <optional> <set> <stdexcept>
  <string> <tuple> <vector>)

function(add_loops name lanes)
  add_library(${name} OBJECT loops.cpp)
  target_compile_definitions(${name} PRIVATE STREAMEVAL_SET=${name} STREAMEVAL_LANES=${lanes})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE options)
  target_link_libraries(_streameval_kernel PRIVATE ${name})
endfunction()

add_loops(baseline ${STREAMEVAL_BASELINE_LANES})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64" AND NOT MSVC AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  target_compile_definitions(_streameval_kernel PRIVATE STREAMEVAL_X86)
  add_loops(avx2 4 -mavx2 -mfma)
  add_loops(avx512 8 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
endif()

install(TARGETS _streameval_kernel LIBRARY DESTINATION .)
