#pragma once

#include <map>
#include <string>
#include <vector>

#include "s3/settings.h"

// One HTTP exchange through libcurl, which also signs it. Any thread may make one.
namespace schedd::s3 {

struct Exchange {
  std::string method;
  /// Sent and signed just as it is.
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  std::string region;
  std::size_t largest_answer = 0;
};

/// Why there was no whole answer.
enum class Trouble {
  none,
  /// The connection broke or stalled.
  cut,
  /// There was none.
  unreachable,
  /// Trying again would not help, as with a certificate that is not trusted.
  lasting,
};

struct Answer {
  Trouble trouble = Trouble::none;
  std::string complaint;
  long status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

Answer perform(const Exchange& exchange, const Settings& settings);

}  // namespace schedd::s3
