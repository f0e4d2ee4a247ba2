// What the simulated hipRTC hands out: this header, then a shared library for the host.
#pragma once

#include <cstdint>
#include <string_view>

namespace sim {

struct CodeObject {
  static constexpr uint64_t expected_magic = 0x006d69732d706968;  // "hip-sim"

  uint64_t magic;
  char architecture[64];
  uint64_t size;
  uint64_t checksum;
};

// FNV-1a.
inline uint64_t hash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

}  // namespace sim
