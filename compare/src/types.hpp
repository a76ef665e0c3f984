// The table of element types.
#pragma once

#include <array>
#include <string_view>

#include "formats.hpp"

namespace testbay::compare {

// The least that holds every value of a type.
enum class Width { single, twice, more };

struct TypeInfo {
  std::string_view name;
  int bits;
  Width width;
  Grid grid;
  double rtol;  // torch's defaults
  double atol;
};

constexpr Grid grid_of_double{0x1p-52, 0x1p-1022, std::numeric_limits<double>::max(), infinite};
constexpr Grid grid_of_float{0x1p-23, 0x1p-126, std::numeric_limits<float>::max(), infinite};

// In the order of Type.
inline constexpr std::array<TypeInfo, 20> type_table = {{
    {"float64", 64, Width::twice, grid_of_double, 1e-7, 1e-7},
    {"float32", 32, Width::single, grid_of_float, 1.3e-6, 1e-5},
    {"float16", 16, Width::single, {0x1p-10, 0x1p-14, 65504, infinite}, 1e-3, 1e-5},
    {"bfloat16", 16, Width::single, {0x1p-7, 0x1p-126, 0x1.fep127, infinite}, 1.6e-2, 1e-5},
    {"float8_e4m3fn", 8, Width::single, {0x1p-3, 0x1p-6, 448, 448}, 0, 0},
    {"float8_e4m3fnuz", 8, Width::single, {0x1p-3, 0x1p-7, 240, not_a_number}, 0, 0},
    {"float8_e5m2", 8, Width::single, {0x1p-2, 0x1p-14, 57344, infinite}, 0, 0},
    {"float8_e5m2fnuz", 8, Width::single, {0x1p-2, 0x1p-15, 57344, not_a_number}, 0, 0},
    {"float4_e2m1", 4, Width::single, {0x1p-1, 1, 6, 6}, 0, 0},
    {"complex64", 64, Width::more, grid_of_float, 1.3e-6, 1e-5},
    {"complex128", 128, Width::more, grid_of_double, 1e-7, 1e-7},
    {"int8", 8, Width::single, {}, 0, 0},
    {"int16", 16, Width::single, {}, 0, 0},
    {"int32", 32, Width::twice, {}, 0, 0},
    {"int64", 64, Width::more, {}, 0, 0},
    {"uint8", 8, Width::single, {}, 0, 0},
    {"uint16", 16, Width::single, {}, 0, 0},
    {"uint32", 32, Width::twice, {}, 0, 0},
    {"uint64", 64, Width::more, {}, 0, 0},
    {"bool", 8, Width::single, {}, 0, 0},
}};

inline const TypeInfo& info_of(Type type) { return type_table.at(static_cast<std::size_t>(type)); }

}  // namespace testbay::compare
