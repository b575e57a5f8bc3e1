#include "s3/faults.h"

#include "base/text.h"
#include "process/self.h"
#include "s3/xml.h"

namespace schedd::s3 {
namespace {

constexpr long kBadRequest = 400;
constexpr long kRequestTimeout = 408;
constexpr long kTooManyRequests = 429;
constexpr long kInternalError = 500;
constexpr long kNotImplemented = 501;
constexpr std::size_t kLongestWords = 300;

std::string without_secrets(std::string words, const std::optional<Credentials>& credentials) {
  if (credentials) {
    for (const std::string& secret :
         {credentials->token, credentials->secret, credentials->key_id}) {
      if (!secret.empty()) words = replace_all(std::move(words), secret, "...");
    }
  }
  return printable(words.substr(0, kLongestWords));
}

std::string advice_without_credentials() {
  if (!process::variable("SCHEDD_NODE")) {
    return "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
           "AWS_PROFILE";
  }
  return fmt::format(
      "this task has no credentials; give node {} an AWS profile, or pass yours on by naming "
      "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any AWS_SESSION_TOKEN in --env or a plan's "
      "'env'",
      *process::variable("SCHEDD_NODE"));
}

/// Empty unless the fault is about who asked.
std::string explain_identity(const Fault& fault, const std::optional<Credentials>& credentials) {
  if (!credentials) {
    return fault.status == kForbidden ? "access is denied, and " + advice_without_credentials()
                                      : "";
  }
  const std::string& source = credentials->source;
  if (fault.has_expired())
    return fmt::format("the temporary credentials from {} have expired; renew them", source);
  if (fault.name == "InvalidToken")
    return fmt::format("the session token from {} is not valid", source);
  if (fault.name == "InvalidAccessKeyId")
    return fmt::format("the store does not know the access key id from {}", source);
  if (fault.name == "SignatureDoesNotMatch")
    return fmt::format("the store refused the signature; check the secret key from {}", source);
  if (fault.status == kForbidden && (fault.name == "AccessDenied" || fault.name.empty()))
    return "access is denied to the credentials from " + source;
  return "";
}

}  // namespace

std::optional<Fault> fault_in(const Answer& answer, const std::string& method,
                              const std::string& asked_region) {
  if (answer.trouble != Trouble::none)
    return Fault{.trouble = answer.trouble, .words = answer.complaint};
  const bool is_success = answer.status / 100 == 2;
  // Completing an upload may fail after its status has been sent.
  if (is_success && method != "POST") return std::nullopt;
  const Element body = Element::parse(answer.body).value_or(Element());
  if (is_success && !body.name.empty() && body.name != "Error") return std::nullopt;

  Fault fault{.status = is_success ? kInternalError : answer.status,
              .name = body.text_of("Code"),
              .words = body.text_of("Message"),
              .region = answer.header("x-amz-bucket-region")};
  if (fault.region.empty()) fault.region = body.text_of("Region");
  const bool may_be_elsewhere = answer.status / 100 == 3 || answer.status == kBadRequest;
  if (!may_be_elsewhere || fault.region == asked_region || !is_region_name(fault.region))
    fault.region.clear();
  return fault;
}

bool Fault::may_pass() const {
  if (trouble != Trouble::none) return trouble != Trouble::lasting;
  return (status >= kInternalError && status != kNotImplemented) || status == kTooManyRequests ||
         status == kRequestTimeout || name == "RequestTimeout" || name == "SlowDown" ||
         name == "IncompleteBody";
}

bool Fault::has_expired() const {
  return name == "ExpiredToken" || name == "TokenRefreshRequired";
}

ErrorCode Fault::code() const {
  if (status == kPreconditionFailed) return ErrorCode::conflict;
  return may_pass() ? ErrorCode::failed : ErrorCode::bad_input;
}

std::string Fault::explain(const std::string& bucket, const std::string& asked_region,
                           const Settings& settings) const {
  const std::string said = without_secrets(words, settings.credentials);
  const std::string store =
      settings.endpoint.empty() ? "Amazon S3" : "the store at " + printable(settings.endpoint);
  if (trouble == Trouble::cut) return fmt::format("the connection to {} broke ({})", store, said);
  if (trouble != Trouble::none) {
    return fmt::format(
        "{} cannot be reached ({}){}", store, said,
        settings.endpoint.empty() ? "; for another store, set AWS_ENDPOINT_URL" : "");
  }
  if (!region.empty()) {
    return fmt::format("its bucket is in the region {0}, not {1}; set AWS_REGION={0}", region,
                       asked_region);
  }
  if (name == "NoSuchBucket") return fmt::format("{} has no bucket {}", store, quote(bucket));
  if (name == "NoSuchKey") return "there is no such object";
  if (name == "RequestTimeTooSkewed") return "this machine's clock is too far from the store's";
  if (std::string why = explain_identity(*this, settings.credentials); !why.empty()) return why;
  return fmt::format("{} answered {}{}{}", store, status,
                     name.empty() ? "" : " " + without_secrets(name, settings.credentials),
                     said.empty() ? "" : " (" + said + ")");
}

}  // namespace schedd::s3
