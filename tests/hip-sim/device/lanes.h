// AMD's own moves between lanes. They see a wave as rows of 16 lanes, and a row as banks of 4.
// As with a shuffle, what is read from an inactive lane is poison.
#pragma once

namespace hip_sim {

// The pattern of a data-parallel primitive (DPP): which lane each lane reads.
template <bool rdna>
struct DppControl {
  int code;

  consteval DppControl(int code) : code(code) {
    int kind = code >> 4, amount = code & 15;
    bool everywhere = (code >= 0 && code <= 0xff) || (kind >= 0x10 && kind <= 0x12 && amount) ||
                      code == 0x140 || code == 0x141;
    bool across_rows = (kind == 0x13 && amount % 4 == 0) || code == 0x142 || code == 0x143;
    if (!everywhere && !(rdna ? kind == 0x15 || kind == 0x16 : across_rows)) missing_builtin();
  }
};

// The lane that `lane` reads, or -1 if the pattern gives it none.
static inline int dpp_source(int code, int lane) {
  int row = lane & ~15, place = lane & 15, amount = code & 15;
  if (code <= 0xff) return (lane & ~3) + (code >> 2 * (lane & 3) & 3);  // quad_perm
  switch (code >> 4) {
    case 0x10: return place + amount < 16 ? lane + amount : -1;  // row_shl
    case 0x11: return place >= amount ? lane - amount : -1;      // row_shr
    case 0x12: return row + ((place - amount) & 15);             // row_ror
    case 0x15: return row + amount;                              // row_share
    case 0x16: return lane ^ amount;                             // row_xmask
  }
  switch (code) {
    case 0x130: return lane < 63 ? lane + 1 : -1;      // wave_shl
    case 0x134: return (lane + 1) & 63;                // wave_rol
    case 0x138: return lane - 1;                       // wave_shr
    case 0x13c: return (lane - 1) & 63;                // wave_ror
    case 0x140: return row + 15 - place;               // row_mirror
    case 0x141: return (lane & ~7) + 7 - (lane & 7);   // row_half_mirror
    case 0x142: return row - 1;                        // row_bcast:15
    default: return lane >= 32 ? 31 : -1;              // row_bcast:31
  }
}

// A lane outside the masks keeps `old`. So does one with no source, unless `zero_fill` is set.
template <bool rdna>
HIP_SIM_INLINE int update_dpp(int old, int value, DppControl<rdna> control, Immediate rows,
                              Immediate banks, Immediate zero_fill) {
  int lane = hip_sim_lane, source = dpp_source(control.code, lane);
  bool enabled = (rows.value >> lane / 16 & 1) && (banks.value >> lane / 4 % 4 & 1);
  int read = hip_sim_shuffle(unsigned(value), enabled && source >= 0 ? source : lane);
  return !enabled ? old : source >= 0 ? read : zero_fill.value ? 0 : old;
}

template <bool rdna>
HIP_SIM_INLINE int mov_dpp(int value, DppControl<rdna> control, Immediate rows, Immediate banks,
                           Immediate zero_fill) {
  return update_dpp<rdna>(~0, value, control, rows, banks, zero_fill);
}

// Each lane of a row has a 4-bit selector, which picks a lane of its own row or of the other one.
template <bool present, unsigned other_row>
HIP_SIM_INLINE unsigned permlane16(unsigned, unsigned value, unsigned low, unsigned high, Immediate, Immediate) {
  require<present>();
  unsigned lane = hip_sim_lane, selector = (lane & 8 ? high : low) >> 4 * (lane & 7) & 15;
  return hip_sim_shuffle(value, ((lane & ~15u) ^ other_row) + selector);
}

}  // namespace hip_sim

#define __builtin_amdgcn_update_dpp hip_sim::update_dpp<(HIP_SIM_RDNA > 0)>
#define __builtin_amdgcn_mov_dpp hip_sim::mov_dpp<(HIP_SIM_RDNA > 0)>
#define __builtin_amdgcn_permlane16 hip_sim::permlane16<(HIP_SIM_RDNA > 0), 0>
#define __builtin_amdgcn_permlanex16 hip_sim::permlane16<(HIP_SIM_RDNA > 0), 16>

HIP_SIM_INLINE int __builtin_amdgcn_readlane(int value, int lane) { return hip_sim_shuffle(unsigned(value), lane); }
HIP_SIM_INLINE int __builtin_amdgcn_readfirstlane(int value) { return hip_sim_first_lane(unsigned(value)); }
HIP_SIM_INLINE int __builtin_amdgcn_ds_bpermute(int byte, int value) { return hip_sim_shuffle(unsigned(value), byte >> 2); }
HIP_SIM_INLINE void __builtin_amdgcn_sched_barrier(hip_sim::Immediate) {}
