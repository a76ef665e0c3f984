// What PTX and a mangled name tell of a kernel's parameters.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "code/ptx_parameters.hpp"
#include "code/signature.hpp"

namespace testbay {
namespace {

// The bytes of its struct that a kernel reads, as "xx..", or "all".
std::string bytes_read_by(const std::string& body) {
  guard::PtxParameters reader;
  reader.read(".entry k(\n\t.param .u32 k_param_0,\n\t.param .align 8 .b8 k_param_1[16]\n)\n{\n" + body +
              "\n}");
  const auto parameters = reader.of("k");
  if (parameters.empty() || parameters.at(1).mask.empty()) return "all";
  std::string shown;
  for (const char byte : parameters[1].mask) shown += byte == 0 ? '.' : 'x';
  return shown;
}

TEST(PtxParameters, TheMaskIsTheUnionOfTheLoads) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& choices) {
    const std::vector<std::pair<const char*, unsigned>> loads = {
        {"u8 %r", 1}, {"s16 \t%r", 2}, {"f32 %r", 4}, {"v2.u16 {%r, %s}", 4}, {"b64 %r", 8}, {"b128 %r", 16}};
    std::string body = "add.u16 %t, %r, %s;";
    std::string expected(16, '.');
    for (const unsigned choice : choices) {
      const auto [load, width] = loads[choice % loads.size()];
      const unsigned offset = choice / 16 / width * width;
      body += fmt::format("\tld.param.{}, [k_param_1{}];{}", load,
                          offset == 0 ? "" : fmt::format("+{}", offset), choice % 2 == 0 ? '\n' : '\0');
      expected.replace(offset, width, width, 'x');
    }
    RC_ASSERT(bytes_read_by(body) == expected);
  }));
}

TEST(PtxParameters, ALaneOfAVectorIsReadOnlyIfItsFunctionUsesItsRegister) {
  const std::string load = "ld.param.v4.u8 {%rs1, %rs2, %rs3, %rs4}, [k_param_1+4];\n";
  EXPECT_EQ(bytes_read_by("mov.b16 %a, %rs3;\n" + load + "add.u16 %a, %rs1, %rs21;"), "....x.x.........");
  EXPECT_EQ(bytes_read_by(load + "}\n.entry next(\n.param .u32 next_param_0\n)\n{\nmov.b16 %a, %rs1;"),
            "................");
  EXPECT_EQ(bytes_read_by(load + "mov.b16 %a, %rs1; mov.b64 %d, k_param_1;"), "all");
}

TEST(PtxParameters, OtherNamesReadNothingOfIt) {
  EXPECT_EQ(bytes_read_by("ld.param.u32 %r, [k_param_0]; mov.b64 %d, kk_param_1; .reg .b32 temp_param_reg;"),
            "................");
}

TEST(PtxParameters, AnyOtherUseMayReadAllOfIt) {
  for (const char* use :
       {"mov.b64 %d, k_param_1;", "cvta.param.u64 %d, k_param_1;", "ld.param.u64 %d, [k_param_1+12];",
        "ld.param.u8 %d, [k_param_1+0x4];", "ld.param.u8 %d, [k_param_1+010];",
        "ld.param.u8 %d, [k_param_1+1+2];", "ld.param.u8 %d, [k_param_1 + 4];",
        "ld.param.f16x2 %d, [k_param_1];", "ld.param.u8\n%d, [k_param_1];", "ld.param.u8 %d, [k_param_2];",
        "ld.param.v2.u8 %vector, [k_param_1];", ".param .align 8 .b8 k_param_1[32]"}) {
    EXPECT_EQ(bytes_read_by(std::string("ld.param.u8 %r, [k_param_1];\n") + use), "all") << use;
    EXPECT_EQ(bytes_read_by(use + std::string("\nld.param.u8 %r, [k_param_1];")), "all") << use;
  }
}

TEST(Signature, TellsStructsFromNumbersAndPointers) {
  using Flags = std::vector<bool>;
  // k(unsigned long, Pair<int, long>, float const*, double)
  EXPECT_EQ(guard::structs_in_signature("_Z1km4PairIilEPKfd"), (Flags{false, true, false, false}));
  // (anonymous namespace)::each<long, f(int, int)::{lambda(float)#1}>, which takes one of each
  EXPECT_EQ(guard::structs_in_signature("_ZN12_GLOBAL__N_14eachIlZ1fiiEUlfE_EEvT_T0_"), (Flags{false, true}));
  for (const char* name : {"_Z1kv", "gemm", "i", "_Z1k4Pa", ""})
    EXPECT_EQ(guard::structs_in_signature(name), Flags{}) << name;
}

}  // namespace
}  // namespace testbay
