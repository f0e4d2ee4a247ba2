// The simulated cards, and which of them each thread has selected.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "sim.h"

namespace sim {
namespace {

Card describe(const std::string& architecture) {
  Card card{};
  card.processor = processor_of(architecture);
  card.architecture = architecture;
  if (architecture == "gfx90a" || architecture == "gfx942") card.architecture += ":sramecc+:xnack-";
  card.wave_size = wave_size_of(card.processor);
  // Few, so that grids sized by them stay cheap and kernels have to loop.
  card.compute_units = card.wave_size == 64 ? 4 : 3;
  for (const char* apu : {"gfx90c", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1151"}) {
    card.integrated |= card.processor == apu;
  }
  // The card keeps its waves, whatever it poses as.
  if (unsigned a, b, c;
      sscanf(setting("HSA_OVERRIDE_GFX_VERSION").c_str(), "%u.%u.%u", &a, &b, &c) == 3) {
    char disguise[48];
    snprintf(disguise, sizeof disguise, "gfx%u%x%x", a, b, c);
    card.architecture = card.processor = disguise;
  }
  card.memory = strtoull(setting("HIP_SIM_MEMORY_MIB", "4096").c_str(), nullptr, 10) << 20;
  return card;
}

std::vector<Card>* listed_cards() {
  auto* cards = new std::vector<Card>;
  std::string list = setting("HIP_SIM_DEVICES", "gfx90a,gfx1100");
  for (size_t start = 0, end; start < list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    cards->push_back(describe(list.substr(start, end - start)));
  }
  return cards;
}

}  // namespace

std::vector<Card>& cards() {
  static std::vector<Card>* cards = listed_cards();
  return *cards;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

void require_current(int device, const char* what) {
  if (device != current_device()) {
    violation("%s belongs to device %d, but this thread's current device is %d", what, device,
              current_device());
  }
}

int wave_size_of(const std::string& processor) { return processor.size() == 6 ? 64 : 32; }

std::string processor_of(const std::string& architecture) {
  return architecture.substr(0, architecture.find(':'));
}

std::vector<std::string> known_processors(int rocm_major) {
  std::vector<std::string> known = {"gfx900",  "gfx906",  "gfx908",  "gfx90a",  "gfx90c",
                                    "gfx942",  "gfx1010", "gfx1030", "gfx1031", "gfx1035",
                                    "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103"};
  if (rocm_major >= 6) known.insert(known.end(), {"gfx1150", "gfx1151", "gfx1200", "gfx1201"});
  if (rocm_major >= 7) known.push_back("gfx950");
  return known;
}

bool is_known(const std::string& architecture, int rocm_major) {
  std::string processor = processor_of(architecture);
  std::vector<std::string> known = known_processors(rocm_major);
  if (!std::count(known.begin(), known.end(), processor)) return false;
  std::string features = architecture.substr(processor.size());
  if (wave_size_of(processor) == 64) {
    for (std::string feature : {":sramecc+", ":sramecc-", ":xnack+", ":xnack-"}) {
      if (size_t at = features.find(feature); at != features.npos)
        features.erase(at, feature.size());
    }
  }
  return features.empty();
}

}  // namespace sim
