// What no macro can express of HIP: kernel entry points, their launch bounds, dynamic shared memory,
// and Clang's vector types and address spaces.
#include <cctype>
#include <string_view>

#include "compile.h"

namespace sim {
namespace {

struct Token {
  std::string_view space;  // Includes line markers and pragmas.
  std::string text;
};

bool is_word(char c) { return isalnum(static_cast<unsigned char>(c)) || c == '_'; }

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  auto at = [&](size_t i) { return i < source.size() ? source[i] : '\0'; };
  for (size_t i = 0; i < source.size();) {
    size_t space = i;
    while (isspace(static_cast<unsigned char>(at(i))) || at(i) == '#') {
      i = at(i) == '#' ? std::min(source.find('\n', i), source.size()) : i + 1;
    }
    size_t start = i;
    if (char first = at(i); is_word(first)) {
      while (is_word(at(i)) || (isdigit(first) && at(i) == '\'')) i++;
    } else if (first == '"' || first == '\'') {
      for (i++; at(i) && at(i) != first; i++) i += at(i) == '\\';
      i++;
    } else {
      i++;
    }
    tokens.push_back(
        {source.substr(space, start - space), std::string(source.substr(start, i - start))});
  }
  return tokens;
}

class Translator {
 public:
  Translator(const std::string& source, bool sanitize)
      : tokens(tokenize(source)), sanitize(sanitize) {}

  std::string run() {
    std::vector<bool> c_linkage = {false};
    size_t statement = 0;
    for (size_t i = 0; i < tokens.size(); i++) {
      const std::string text = tokens[i].text;
      if (text == "__global__") kernel(statement, i, c_linkage.back());
      if (text == "__shared__") shared(statement, i);
      if (text == "ext_vector_type") vector_type(statement, i);
      if (text == "address_space") address_space(i);
      if (text == "{") c_linkage.push_back(i > 0 && tokens[i - 1].text == "\"C\"");
      if (text == "}" && c_linkage.size() > 1) c_linkage.pop_back();
      if (text == ";" || text == "{" || text == "}") statement = i + 1;
    }
    std::string out;
    for (const Token& token : tokens) out.append(token.space).append(token.text);
    return out + "\n" + entries;
  }

 private:
  std::vector<Token> tokens;
  bool sanitize;
  std::string entries;

  size_t find(const char* text, size_t from, size_t to) const {
    while (from < to && tokens[from].text != text) from++;
    return from;
  }

  size_t closing_parenthesis(size_t open) const {
    int depth = 0;
    for (size_t i = open; i < tokens.size(); i++) {
      depth += (tokens[i].text == "(") - (tokens[i].text == ")");
      if (depth == 0) return i;
    }
    return tokens.size() - 1;
  }

  std::string take(size_t from, size_t last) {
    std::string taken;
    for (size_t i = from; i <= last; i++) {
      taken += (tokens[i].space.empty() ? "" : " ") + tokens[i].text;
      tokens[i].text.clear();
    }
    return taken;
  }

  void kernel(size_t statement, size_t keyword, bool c_linkage) {
    tokens[keyword].text.clear();
    std::string bounds = "(1024)";
    for (size_t i = statement; i + 1 < tokens.size(); i++) {
      c_linkage |= tokens[i].text == "\"C\"";
      if (tokens[i + 1].text != "(") continue;
      size_t close = closing_parenthesis(i + 1);
      if (tokens[i].text == "__launch_bounds__") {
        tokens[i].text.clear();
        bounds = take(i + 1, close);
      } else if (tokens[i].text != "__attribute__") {
        bool defined_here = close + 1 < tokens.size() && tokens[close + 1].text == "{";
        const std::string& name = tokens[i].text;
        if (c_linkage && defined_here) {
          entries +=
              "extern \"C\" __attribute__((visibility(\"default\"))) const hip_sim::Entry "
              "hip_sim_entry_" +
              name + " = hip_sim::Kernel<" + name + ">::entry" + bounds + ";\n";
        }
        return;
      }
      i = close;
    }
  }

  void shared(size_t statement, size_t keyword) {
    size_t end = find(";", keyword, tokens.size());
    size_t extern_at = find("extern", statement, end), bracket = find("[", keyword, end);
    if (extern_at == end || bracket == end) {
      // AddressSanitizer puts red zones around static variables, but not thread-local ones.
      bool is_static = find("static", statement, end) != end;
      tokens[keyword].text = !sanitize ? "thread_local" : is_static ? "" : "static";
      return;
    }
    // extern __shared__ T name[];
    if (size_t align = find("alignas", statement, end); align != end) {
      take(align, closing_parenthesis(align + 1));
    }
    std::string name = tokens[bracket - 1].text;
    tokens[keyword].text.clear();
    tokens[extern_at].text = "static";
    tokens[bracket - 1].text = "* const " + name;
    take(bracket, end - 1);
    tokens[bracket].text = " = (decltype(+" + name + "))hip_sim_dynamic_shared";
  }

  // GCC's vectors are sized in bytes, so this needs the element type of the typedef or alias.
  void vector_type(size_t statement, size_t keyword) {
    size_t end = find(";", keyword, tokens.size());
    size_t typedef_at = find("typedef", statement, end);
    std::vector<std::string> words;
    for (size_t i = (typedef_at < end ? typedef_at : find("=", statement, end)) + 1; i < end; i++) {
      if (tokens[i].text == "__attribute__") i = closing_parenthesis(i + 1);
      else words.push_back((tokens[i].space.empty() ? "" : " ") + tokens[i].text);
    }
    if (typedef_at < end && !words.empty()) words.pop_back();  // The new name.
    std::string element;
    for (const std::string& word : words) element += word;
    std::string count = take(keyword + 1, closing_parenthesis(keyword + 1));
    tokens[keyword].text = "vector_size(sizeof(" + element + ") * " + count + ")";
  }

  // The host has one address space. What is left of a cast to global memory is a check.
  void address_space(size_t keyword) {
    if (keyword < 3 || tokens[keyword - 3].text != "__attribute__") return;
    bool global = tokens[keyword + 2].text == "1";
    size_t end = closing_parenthesis(keyword - 2);
    take(keyword - 3, end);
    auto in_type = [](const std::string& text) {
      return is_word(text[0]) || text == ":" || text == "<" || text == ">";
    };
    while (end + 3 < tokens.size() && (tokens[end].text.empty() || in_type(tokens[end].text))) end++;
    if (!global || tokens[end].text != "*" || tokens[end + 1].text != ")") return;
    // A cast is followed by its operand, unlike an unnamed parameter or the type in a `sizeof`.
    const std::string& next = tokens[end + 2].text;
    if ((is_word(next[0]) && next != "const") || next == "(" || next == "&") {
      tokens[end + 1].text = ")(hip_sim::InGlobalMemory)";
    }
  }
};

}  // namespace

std::string translate(const std::string& preprocessed, bool sanitize) {
  return Translator(preprocessed, sanitize).run();
}

}  // namespace sim
