// Compiling HIP source for the host.
#pragma once

#include <string>
#include <vector>

#pragma GCC visibility push(hidden)
namespace sim {

// Turns preprocessed HIP into C++, and appends an entry for each kernel.
std::string translate(const std::string& preprocessed, bool sanitize);

// The bytes of a shared library; empty if the source does not compile, and then `log` says why.
std::string compile(const std::string& source, const std::vector<std::string>& options,
                    std::string& log);

}  // namespace sim
#pragma GCC visibility pop
