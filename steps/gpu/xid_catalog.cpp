#include "steps/gpu/xid_catalog.hpp"

#include "base/lists.hpp"
#include "base/pattern.hpp"

namespace migrate::steps::gpu {

Value::List harmless_codes() {
  const Value::List caused_by_jobs{13, 31, 43, 45, 94};
  const Value::List ignored{14, 37, 38, 44, 63, 66, 67, 92, 93, 106, 107, 108, 121, 137, 141, 152, 153, 157, 160, 161};
  // An NVSwitch's corrected single-bit errors, and a link interrupt that needs no action.
  const Value::List of_switches{11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 19049, 19055,
                                19057, 19059, 19062, 19065, 19068, 19071, 24001, 24002, 24003, 22013};
  Value::List codes = caused_by_jobs;
  append(codes, ignored);
  append(codes, of_switches);
  return codes;
}

bool calls_itself_harmless(const Xid& xid) {
  constexpr std::int64_t kFirstNvlinkCode = 144;
  constexpr std::int64_t kLastNvlinkCode = 150;
  constexpr std::int64_t kRecoveryActionChanged = 154;
  static const Pattern nonfatal(R"((?i)\bnon-?fatal\b)");
  static const Pattern to_none(R"(\bto 0x0 \(None\))");
  if (xid.nvswitch) return false;
  if (xid.code == kRecoveryActionChanged) return to_none.found_in(xid.detail);
  return xid.code >= kFirstNvlinkCode && xid.code <= kLastNvlinkCode && nonfatal.found_in(xid.detail);
}

}  // namespace migrate::steps::gpu
