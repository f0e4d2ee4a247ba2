// Compiled once for each library layout.
namespace sim {
extern const int rocm_major __attribute__((visibility("hidden"))) = ROCM_MAJOR;
}
