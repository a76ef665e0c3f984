#include "tensors/tensor_file.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "model/error.hpp"
#include "text/json_limits.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using compare::Type;
using compare::View;

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::uint64_t longest_header = 100'000'000;  // as safetensors has it
constexpr std::size_t most_axes = 64;

struct StoredType {
  std::string_view in_npy;
  std::string_view in_safetensors;
  Type type;
  std::uint64_t bits;
};

constexpr auto stored_types = std::to_array<StoredType>({
    {"f8", "F64", Type::float64, 64},
    {"f4", "F32", Type::float32, 32},
    {"f2", "F16", Type::float16, 16},
    {"", "BF16", Type::bfloat16, 16},
    {"", "F8_E4M3", Type::float8_e4m3fn, 8},
    {"", "F8_E4M3FNUZ", Type::float8_e4m3fnuz, 8},
    {"", "F8_E5M2", Type::float8_e5m2, 8},
    {"", "F8_E5M2FNUZ", Type::float8_e5m2fnuz, 8},
    {"", "F4", Type::float4_e2m1, 4},
    {"c8", "C64", Type::complex64, 64},
    {"c16", "", Type::complex128, 128},
    {"b1", "BOOL", Type::boolean, 8},
    {"i1", "I8", Type::int8, 8},
    {"i2", "I16", Type::int16, 16},
    {"i4", "I32", Type::int32, 32},
    {"i8", "I64", Type::int64, 64},
    {"u1", "U8", Type::uint8, 8},
    {"u2", "U16", Type::uint16, 16},
    {"u4", "U32", Type::uint32, 32},
    {"u8", "U64", Type::uint64, 64},
});

std::string in_quotes(std::string_view text) { return "'" + fit(printable_name(text), 80) + "'"; }

// Takes a little-endian length off the front, and then that many bytes.
std::string_view take_header(std::string_view& bytes, std::size_t width) {
  if (bytes.size() < width) throw SetupError("it ends within its header");
  std::uint64_t length = 0;
  for (std::size_t i = width; i-- > 0;) length = length << 8U | static_cast<unsigned char>(bytes[i]);
  bytes.remove_prefix(width);
  if (length > bytes.size()) throw SetupError("it ends within its header");
  if (length > longest_header) throw SetupError("its header has more than 100 MB");
  const auto header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

View view_of(const StoredType& stored, compare::Shape shape, std::string_view data, const std::string& what) {
  if (shape.size() > most_axes) throw SetupError(what + " has more than 64 axes");
  std::uint64_t bits = stored.bits;
  std::uint64_t without_zeros = stored.bits;
  for (const auto extent : shape) {
    if (extent < 0 ||
        __builtin_mul_overflow(without_zeros, std::max<std::int64_t>(extent, 1), &without_zeros))
      throw SetupError(what + " has an impossible shape");
    bits *= extent;
  }
  const auto needed = bits / 8 + (bits % 8 > 0 ? 1 : 0);
  if (needed != data.size())
    throw SetupError(what + " needs " + plural(needed, "byte") + " for its shape, and has " +
                     std::to_string(data.size()));
  return {data.data(), stored.type, std::move(shape)};
}

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
View parse_npy(std::string_view bytes) {
  const int version = bytes.size() < 2 ? 1 : bytes[0];
  if (version < 1 || version > 3)
    throw SetupError("it has version " + std::to_string(version) + " of the .npy format, which is not known");
  bytes.remove_prefix(std::min<std::size_t>(2, bytes.size()));
  const auto header = replace_all(replace_all(take_header(bytes, version == 1 ? 2 : 4), " ", ""), "\"", "'");
  const auto value_of = [&](const std::string& key, std::string_view end) {
    if (!contains(header, key)) throw SetupError("its header lacks " + key + "...");
    return cut(cut(header, key).second, end).first;
  };
  if (contains(header, "'descr':[")) throw SetupError("it holds records, which cannot be compared");
  const auto descr = value_of("'descr':'", "'");
  const auto name = descr.substr(std::min<std::size_t>(1, descr.size()));
  const auto* stored = std::ranges::find(stored_types, name, &StoredType::in_npy);
  if (name.starts_with('V'))
    throw SetupError("numpy has saved its type as " + in_quotes(descr) +
                     ", which does not say which it is; use .safetensors for bfloat16 and fp8");
  if (name.empty() || stored == stored_types.end())
    throw SetupError("its type " + in_quotes(descr) + " cannot be compared");
  if (descr.starts_with('>') && stored->bits > 8)
    throw SetupError("it is big-endian; save it with a native type");
  compare::Shape shape;
  for (const auto& extent : split_list(value_of("'shape':(", ")")))
    shape.push_back(to_number<std::int64_t>(cut(extent, "L").first).value_or(-1));
  View view = view_of(*stored, shape, bytes, "its array");
  const auto order = value_of("'fortran_order':", ",");
  if (!order.starts_with("True") && !order.starts_with("False"))
    throw SetupError("its fortran_order is neither True nor False");
  for (std::size_t axis = 0; axis < shape.size() && order.starts_with("True"); ++axis)
    view.strides.push_back(axis == 0 ? 1 : view.strides.back() * shape[axis - 1]);
  return view;
}

std::map<std::string, View> parse_safetensors(std::string_view bytes) {
  using nlohmann::json;
  std::map<std::string, View> tensors;
  try {
    const auto text = take_header(bytes, 8);
    check_json_shape(text);
    const auto header = json::parse(text);
    check_whole_numbers(header, {"shape", "data_offsets"});
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto what = "the tensor " + in_quotes(name);
      const std::string type = entry.at("dtype");
      const auto* stored = std::ranges::find(stored_types, type, &StoredType::in_safetensors);
      if (type.empty() || stored == stored_types.end())
        throw SetupError(what + " has the type " + in_quotes(type) + ", which cannot be compared");
      const auto [first, end] = entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
      if (first > end || end > bytes.size()) throw SetupError(what + " lies past the end of the file");
      tensors[name] = view_of(*stored, entry.at("shape"), bytes.substr(first, end - first), what);
    }
  } catch (const json::exception& error) {
    throw SetupError("its header is damaged: " + fit(printable_name(cut(error.what(), "] ").second), 200));
  } catch (const std::invalid_argument& error) {
    throw SetupError(std::string("its header is damaged: ") + error.what());
  }
  return tensors;
}

}  // namespace

std::map<std::string, View> parse_tensor_file(std::string_view bytes) {
  if (consume(bytes, npy_magic)) return {{"", parse_npy(bytes)}};
  if (bytes.size() > 8 && bytes[8] == '{') return parse_safetensors(bytes);
  if (bytes.starts_with("PK"))
    throw SetupError("it is a zip archive, as .npz and .pt files are; save it as .npy or .safetensors");
  throw SetupError(bytes.empty() ? "it is empty" : "it is neither a .npy nor a .safetensors file");
}

}  // namespace testbay
