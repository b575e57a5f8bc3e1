#include "s3/settings.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/size.h"
#include "base/text.h"
#include "process/self.h"
#include "process/spawn.h"
#include "s3/profiles.h"
#include "wire/document.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kLargestFile = kMiB;
constexpr std::size_t kLongestRegion = 64;
constexpr int kMostAttempts = 100;

/// The variables, and behind them the chosen profile.
class Sources {
 public:
  explicit Sources(const Environment& env) : env_(env) {
    const std::string chosen = variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
    name_ = chosen.empty() ? "default" : chosen;
    // The second overrides the first.
    const std::array files{file("AWS_CONFIG_FILE", "config"),
                           file("AWS_SHARED_CREDENTIALS_FILE", "credentials")};
    bool is_found = false;
    for (const std::string& path : files) {
      const auto content = process::read_file(path, kLargestFile);
      if (!content && errno != ENOENT && errno != ENOTDIR) process::fail_on("read", path);
      const auto profiles = parse_profiles(path, content.value_or(""));
      if (!profiles.contains(name_)) continue;
      is_found = true;
      for (const auto& [key, value] : profiles.at(name_)) profile_[key] = value;
    }
    if (!is_found && !chosen.empty()) {
      bad_input("the AWS profile {} is in neither {} nor {}", quote(name_), printable(files[0]),
                printable(files[1]));
    }
  }

  /// The first that is set.
  std::string variable(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      const auto found = env_.find(name);
      if (found != env_.end() && !trim(found->second).empty())
        return std::string(trim(found->second));
    }
    return "";
  }

  std::string in_profile(const std::string& key) const {
    return profile_.contains(key) ? profile_.at(key) : "";
  }

  std::string setting(std::initializer_list<const char*> variables, const std::string& key) const {
    const std::string value = variable(variables);
    return value.empty() ? in_profile(key) : value;
  }

  std::string profile_name() const { return "the AWS profile " + quote(name_); }

 private:
  std::string file(const char* name, const std::string& usual) const {
    const std::string named = variable({name});
    const std::string path = named.empty() ? "~/.aws/" + usual : named;
    return path.starts_with("~/") ? variable({"HOME"}) + path.substr(1) : path;
  }

  const Environment& env_;
  std::string name_;
  Profile profile_;
};

/// Unset if the command fails.
std::optional<std::string> output_of(const std::string& command, const Environment& env) {
  auto [ours, theirs] = process::socket_pair("credential_process");
  const pid_t pid = process::spawn({.executable = "/bin/sh",
                                    .arguments = {"sh", "-c", command},
                                    .env = env,
                                    .directory = ".",
                                    .output = theirs.get(),
                                    .errors = STDERR_FILENO});
  theirs = process::Descriptor();
  std::string output;
  std::array<char, 4 * kKiB> buffer;
  for (ssize_t size = 0; output.size() < kLargestFile &&
                         (size = read(ours.get(), buffer.data(), buffer.size())) > 0;) {
    output.append(buffer.data(), size);
  }
  ours = process::Descriptor();
  int status = 0;
  return waitpid(pid, &status, 0) == pid && status == 0 ? std::optional(output) : std::nullopt;
}

Credentials credentials_from_command(const std::string& command, const Environment& env,
                                     const std::string& profile) {
  Credentials found{.source = "the credential_process of " + profile};
  const auto output = output_of(command, env);
  if (!output) bad_input("{} failed", found.source);
  try {
    const auto document = wire::Document::from_request(*output);
    for (const auto& [key, field] : document.root().entries(kLargestFile)) {
      if (key == "AccessKeyId") found.key_id = field.text();
      if (key == "SecretAccessKey") found.secret = field.text();
      if (key == "SessionToken" && !field.is_null()) found.token = field.text();
    }
  } catch (const Error&) {
    // The parser's words might quote a secret.
    bad_input("{} did not print JSON with AccessKeyId and SecretAccessKey", found.source);
  }
  return found;
}

Credentials checked(Credentials found) {
  if (found.key_id.empty() || found.secret.empty()) {
    bad_input("{} must give both an access key id and its secret access key", found.source);
  }
  // They become part of headers.
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!std::ranges::all_of(found.key_id + found.token, is_visible)) {
    bad_input("the access key id or the session token in {} has a space or an odd character in it",
              found.source);
  }
  return found;
}

std::optional<Credentials> find_credentials(const Sources& sources, const Environment& env) {
  const Credentials in_variables{sources.variable({"AWS_ACCESS_KEY_ID"}),
                                 sources.variable({"AWS_SECRET_ACCESS_KEY"}),
                                 sources.variable({"AWS_SESSION_TOKEN"}), "the AWS variables"};
  if (!in_variables.key_id.empty() || !in_variables.secret.empty()) return checked(in_variables);
  if (const std::string command = sources.in_profile("credential_process"); !command.empty())
    return checked(credentials_from_command(command, env, sources.profile_name()));
  // Before the keys, which would otherwise be used in place of the role that they are to assume.
  for (const char* key : {"role_arn", "sso_session", "sso_start_url"}) {
    if (sources.in_profile(key).empty()) continue;
    bad_input(
        "{} has {}, which schedd does not follow; use a profile with 'credential_process = aws "
        "configure export-credentials --format process --profile NAME'",
        sources.profile_name(), key);
  }
  const Credentials in_profile{sources.in_profile("aws_access_key_id"),
                               sources.in_profile("aws_secret_access_key"),
                               sources.in_profile("aws_session_token"), sources.profile_name()};
  if (in_profile.key_id.empty() && in_profile.secret.empty()) return std::nullopt;
  return checked(in_profile);
}

std::string checked_endpoint(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  const bool has_scheme = lower(url).starts_with("http://") || lower(url).starts_with("https://");
  if (url.empty() || (has_scheme && url.find_first_of("@?# ") == std::string::npos)) return url;
  bad_input(
      "AWS_ENDPOINT_URL, or the profile's endpoint_url, must be like https://HOST or "
      "http://HOST:PORT");
}

Style style_named(const std::string& name) {
  if (name.empty() || name == "auto") return Style::automatic;
  if (name == "path") return Style::path;
  if (name == "virtual") return Style::host;
  bad_input("the AWS profile's addressing_style is {}; give path, virtual or auto", quote(name));
}

}  // namespace

bool is_region_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  return !name.empty() && name.size() <= kLongestRegion && std::ranges::all_of(name, is_allowed);
}

Settings Settings::from(const Environment& env) {
  const Sources sources(env);
  Settings settings;
  settings.credentials = find_credentials(sources, env);
  settings.region = sources.setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
  if (!settings.region.empty() && !is_region_name(settings.region))
    bad_input("{} is not the name of a region, as eu-west-1 is", quote(settings.region));
  settings.endpoint = checked_endpoint(
      sources.setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url"));
  settings.style = style_named(lower(sources.in_profile("s3.addressing_style")));
  settings.ca_bundle = sources.setting({"AWS_CA_BUNDLE"}, "ca_bundle");
  if (const std::string text = sources.setting({"AWS_MAX_ATTEMPTS"}, "max_attempts");
      !text.empty()) {
    const auto attempts = to_integer(text);
    if (!attempts || *attempts < 1 || *attempts > kMostAttempts)
      bad_input("AWS_MAX_ATTEMPTS is {}; give from 1 to {}", quote(text), kMostAttempts);
    settings.attempts = static_cast<int>(*attempts);
  }
  return settings;
}

}  // namespace schedd::s3
