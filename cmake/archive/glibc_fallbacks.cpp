// The functions that Debian 12's C++ runtime takes from a glibc newer than 2.34. In the archive this library is
// searched after glibc, so a system that has them uses its own.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <span>

namespace {

struct Search {
  std::uintptr_t address;
  void* unwind_table;
};

int look_in_object(dl_phdr_info* object, std::size_t /*size*/, void* data) noexcept {
  Search& search = *static_cast<Search*>(data);
  bool holds_address = false;
  std::uintptr_t unwind_table = 0;
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_table = start;
    if (segment.p_type == PT_LOAD && search.address >= start && search.address < start + segment.p_memsz) {
      holds_address = true;
    }
  }
  if (!holds_address) return 0;
  search.unwind_table = reinterpret_cast<void*>(unwind_table);  // NOLINT(performance-no-int-to-ptr)
  return 1;
}

}  // namespace

// glibc 2.35. libgcc calls it for each frame that an exception passes, and reads only the unwind table.
extern "C" int _dl_find_object(void* address, dl_find_object* result) noexcept {
  Search search{reinterpret_cast<std::uintptr_t>(address), nullptr};
  if (dl_iterate_phdr(look_in_object, &search) == 0) return -1;
  *result = {};
  result->dlfo_eh_frame = search.unwind_table;
  return 0;
}

// glibc 2.36, for std::random_device.
extern "C" std::uint32_t arc4random() noexcept {
  std::uint32_t number = 0;
  if (getentropy(&number, sizeof number) != 0) std::abort();
  return number;
}
