#include "code/cuda_code.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <vector>

#include "code/digest.hpp"
#include "code/elf_file.hpp"
#include "code/ptx_parameters.hpp"

namespace testbay::guard {
namespace {

// What the runtime passes for a fatbin. Its address is in the second word.
constexpr std::uint32_t wrapper_magic = 0x466243B1;
constexpr std::uint32_t fatbin_magic = 0xBA55ED50;
constexpr std::uint64_t largest_code = 1U << 30U;
constexpr unsigned char is_entry_flag = 0x10;

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_size;
  std::uint64_t size;
};

struct MemberHeader {
  static constexpr std::uint16_t ptx = 1, cubin = 2;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;

  std::uint16_t kind, version;
  std::uint32_t header_size;
  std::uint64_t size;
  std::uint32_t packed_size, unused, code_version, architecture;
  std::uint64_t name, flags, reserved, unpacked_size;
};

struct Member {
  MemberHeader header;
  std::string_view bytes;

  bool is_cubin() const { return header.kind == MemberHeader::cubin; }

  // Empty if it is damaged.
  std::string unpacked() const {
    if ((header.flags & (MemberHeader::lz4 | MemberHeader::zstd)) == 0) return std::string(bytes);
    const std::string_view packed = part_of(bytes, 0, header.packed_size);
    if (std::max<std::uint64_t>(header.unpacked_size, packed.size()) > largest_code) return "";
    std::string code(header.unpacked_size, '\0');
    const auto size = (header.flags & MemberHeader::zstd) != 0
                          ? ZSTD_decompress(code.data(), code.size(), packed.data(), packed.size())
                          : static_cast<std::size_t>(LZ4_decompress_safe(packed.data(), code.data(),
                                                                         static_cast<int>(packed.size()),
                                                                         static_cast<int>(code.size())));
    return size == code.size() ? code : "";
  }
};

std::vector<Member> members_of(std::string_view fatbin) {
  const auto whole = value_at<FatbinHeader>(fatbin, 0);
  std::vector<Member> members;
  for (auto rest = part_of(fatbin, whole.header_size, whole.size); !rest.empty();) {
    const auto header = value_at<MemberHeader>(rest, 0);
    const std::string_view bytes = part_of(rest, header.header_size, header.size);
    if (bytes.empty()) return {};
    members.push_back({header, bytes});
    rest.remove_prefix(header.header_size + header.size);
  }
  return members;
}

class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : file_(bytes), symbols_(file_.symbols()) {}

  KernelCodes kernels() {
    for (const ElfFile::Symbol& symbol : symbols_) {
      if (is_kernel(symbol)) own_[symbol.name];
    }
    PtxParameters parameters;
    for (const ElfFile::Section& section : file_.sections()) {
      add(section);
      // With -lineinfo, it has the very PTX that it was compiled from. A fatbin's PTX can be of other code.
      if (section.name.starts_with(".nv_debug_ptx_txt")) parameters.read(section.bytes);
    }
    for (const auto& [name, digest] : own_) {
      if (refers_to_kernels_) common_.add(digest.value());
    }
    KernelCodes kernels;
    for (auto& [name, digest] : own_) {
      kernels.emplace(name, KernelCode{digest.add(common_.value()).value(), refers_to_kernels_, false,
                                       parameters.of(name)});
    }
    return kernels;
  }

 private:
  static bool is_kernel(const ElfFile::Symbol& symbol) {
    return ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && (symbol.entry.st_other & is_entry_flag) != 0;
  }

  bool is_loaded(std::size_t section) const {
    return section < file_.sections().size() && (file_.sections()[section].header.sh_flags & SHF_ALLOC) != 0;
  }

  // A kernel's sections end in its name, as in ".text.NAME". Any other may serve every kernel.
  void add(const ElfFile::Section& section) {
    const Elf64_Shdr& header = section.header;
    const auto owner = own_.find(section.name.substr(section.name.rfind('.') + 1));
    Digest& digest = owner == own_.end() ? common_ : owner->second;
    if (header.sh_type == SHT_REL || header.sh_type == SHT_RELA) {
      if (is_loaded(header.sh_info)) add_relocations(section, digest);
    } else if ((header.sh_flags & SHF_ALLOC) != 0 ||
               (owner != own_.end() && section.name.starts_with(".nv.info"))) {
      digest.add(header.sh_size).add(section.bytes);
    }
  }

  void add_relocations(const ElfFile::Section& section, Digest& digest) {
    const bool has_addends = section.header.sh_type == SHT_RELA;
    for (std::size_t at = 0; at < section.bytes.size();
         at += has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) {
      const auto [offset, info] = value_at<Elf64_Rel>(section.bytes, at);
      digest.add(offset).add(ELF64_R_TYPE(info));
      if (has_addends) digest.add(value_at<std::uint64_t>(section.bytes, at + sizeof(Elf64_Rel)));
      if (ELF64_R_SYM(info) >= symbols_.size()) continue;
      const ElfFile::Symbol& target = symbols_[ELF64_R_SYM(info)];
      digest.add(target.entry.st_value).add(target.entry.st_size).add(target.entry.st_shndx);
      if (target.entry.st_shndx == SHN_UNDEF) digest.add(target.name);
      // A kernel that calls a function has its own address, for the return.
      if (is_kernel(target) && target.entry.st_shndx != section.header.sh_info) refers_to_kernels_ = true;
    }
  }

  ElfFile file_;
  std::vector<ElfFile::Symbol> symbols_;
  std::map<std::string_view, Digest> own_;  // by kernel
  Digest common_;
  bool refers_to_kernels_ = false;
};

// Its kernels share one digest.
KernelCodes kernels_in_ptx(std::string_view text) {
  constexpr std::string_view blanks = " \t\r";
  constexpr std::string_view entry = ".entry ";
  KernelCodes kernels;
  Digest digest;
  const bool may_launch_others =
      text.find("cudaLaunchDevice") != text.npos || text.find("__cudaCDP") != text.npos;
  PtxParameters parameters;
  parameters.read(text);
  bool is_for_debugger = false;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
    const std::string_view word = line.substr(0, line.find_first_of(blanks));
    is_for_debugger = is_for_debugger || word == ".section";
    if (!is_for_debugger && !word.starts_with("//") && word != ".loc" && word != ".file") {
      digest.add(line);
      if (const auto at = line.find(entry); at != line.npos)
        kernels[std::string(line.substr(at + entry.size(),
                                        line.find_first_of("( \r", at + entry.size()) - at - entry.size()))];
    }
    if (line.find('}') != line.npos) is_for_debugger = false;
  }
  for (auto& [name, code] : kernels) code = {digest.value(), may_launch_others, false, parameters.of(name)};
  return kernels;
}

KernelCodes kernels_in_member(std::string_view code) {
  return code.starts_with(ELFMAG) ? Cubin(code).kernels() : kernels_in_ptx(code);
}

}  // namespace

std::string_view cuda_image_at(const void* start) {
  const char* bytes = static_cast<const char*>(start);
  const auto magic = value_at<std::uint32_t>({bytes, 4}, 0);
  if (magic == wrapper_magic) return cuda_image_at(value_at<const void*>({bytes, 16}, 8));
  if (std::string_view(bytes, 4) == ELFMAG) return {bytes, ElfFile::size_at(bytes)};
  if (magic != fatbin_magic) return bytes;
  const auto header = value_at<FatbinHeader>({bytes, sizeof(FatbinHeader)}, 0);
  return {bytes, header.header_size + header.size};
}

// The driver takes a cubin for exactly its GPU if there is one. Otherwise it may take any of its major
// version, or compile another member.
KernelCodes cuda_kernels_in(std::string_view image, unsigned architecture) {
  if (value_at<std::uint32_t>(image, 0) != fatbin_magic) return kernels_in_member(image);
  const std::vector<Member> members = members_of(image);
  const auto is_exact = [&](const Member& any) {
    return any.is_cubin() && any.header.architecture == architecture;
  };
  const bool has_exact = std::ranges::any_of(members, is_exact);
  KernelCodes kernels;
  for (const Member& member : members) {
    const bool may_serve = !member.is_cubin() || member.header.architecture / 10 == architecture / 10;
    if (has_exact ? !is_exact(member) : !may_serve) continue;
    const std::string code = member.unpacked();
    if (code.empty() || (!member.is_cubin() && member.header.kind != MemberHeader::ptx)) return {};
    for (const auto& [name, its] : kernels_in_member(code)) {
      KernelCode& joint = kernels.try_emplace(name, KernelCode{.parameters = its.parameters}).first->second;
      joint.digest = Digest().add(joint.digest).add(its.digest).value();
      joint.may_launch_others |= its.may_launch_others;
      if (joint.parameters != its.parameters) joint.parameters.clear();
    }
  }
  return kernels;
}

KernelCodes cuda_kernels_of_program(std::string_view file) {
  constexpr std::string_view magic = "\x50\xED\x55\xBA";
  KernelCodes kernels;
  const ElfFile program(file);
  for (const ElfFile::Section& section : program.sections()) {
    const std::string_view all = section.name == ".nv_fatbin" ? section.bytes : "";
    for (std::size_t at = all.find(magic); at != all.npos;) {
      const std::vector<Member> members = members_of(all.substr(at));
      if (!members.empty()) kernels.merge(kernels_in_member(members[0].unpacked()));
      at = all.find(magic, at + magic.size() + (members.empty() ? 0 : value_at<FatbinHeader>(all, at).size));
    }
  }
  return kernels;
}

}  // namespace testbay::guard
