#include "s3/transport.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <nettle/sha2.h>
#include <openssl/crypto.h>

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "base/version.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kMostConnections = 64;
constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr long kReceiveBytes = 256L * 1024;

/// Loaded when first used: linking it would add 8 ms to every start of the program.
class Library {
 public:
  Library() {
    // Its clean-up at exit would free what other threads are still using.
    if (void* init = dlsym(library_, "OPENSSL_init_crypto"))
      reinterpret_cast<decltype(&OPENSSL_init_crypto)>(init)(OPENSSL_INIT_NO_ATEXIT, nullptr);
    find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
  }

 private:
  static void* load() {
    void* library = dlopen("libcurl.so.4", RTLD_NOW);
    if (library == nullptr) fail(ErrorCode::failed, "S3 needs libcurl: {}", dlerror());
    return library;
  }

  template <typename Function>
  Function* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) fail(ErrorCode::failed, "this libcurl has no {}", name);
    return reinterpret_cast<Function*>(function);
  }

  void* library_ = load();

 public:
  decltype(&curl_easy_init) init = find<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_reset) reset = find<decltype(curl_easy_reset)>("curl_easy_reset");
  decltype(&curl_easy_setopt) set = find<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_perform) run = find<decltype(curl_easy_perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_strerror) explain = find<decltype(curl_easy_strerror)>("curl_easy_strerror");
};

const Library& curl() {
  static const Library library;
  return library;
}

/// Each handle keeps its connection open for the next who takes it.
class Handles {
 public:
  static Handles& shared() {
    // Never destroyed, since a thread may be reading ahead when the program ends.
    static auto* const handles = new Handles();
    return *handles;
  }

  CURL* take() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty() || made_ < kMostConnections; });
    if (idle_.empty()) {
      idle_.push_back(curl().init());
      ensure(idle_.back() != nullptr, "libcurl starts");
      ++made_;
    }
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  static void give_back(CURL* handle) {
    curl().reset(handle);
    Handles& handles = shared();
    const std::lock_guard lock(handles.mutex_);
    handles.idle_.push_back(handle);
    handles.returned_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<CURL*> idle_;
  std::size_t made_ = 0;
};

struct Receiver {
  Answer answer;
  std::size_t largest = 0;
};

std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t size, void* data) {
  auto& [answer, largest] = *static_cast<Receiver*>(data);
  if (answer.body.size() + size > largest) return 0;
  answer.body.append(bytes, size);
  return size;
}

std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t size, void* data) {
  auto& [answer, largest] = *static_cast<Receiver*>(data);
  const auto parts = split_once({bytes, size}, ':');
  if (!parts) return size;
  const std::string name = lower(parts->first);
  const std::string& value = answer.headers[name] = trim(parts->second);
  // With room for a last line end.
  if (name == "content-length")
    answer.body.reserve(std::min<std::size_t>(to_integer(value).value_or(0), largest) + 1);
  return size;
}

std::string sha256_of(std::string_view bytes) {
  sha256_ctx context{};
  sha256_init(&context);
  if (!bytes.empty())
    sha256_update(&context, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&context, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return to_hex(digest);
}

Trouble trouble_of(CURLcode code) {
  switch (code) {
    case CURLE_OK: return Trouble::none;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR: return Trouble::unreachable;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WRITE_ERROR: return Trouble::lasting;
    default: return Trouble::cut;
  }
}

void sign(CURL* handle, const Exchange& exchange, const Credentials& credentials,
          std::vector<std::string>& headers) {
  const std::string scope = fmt::format("aws:amz:{}:s3", exchange.region);
  if (curl().set(handle, CURLOPT_AWS_SIGV4, scope.c_str()) != CURLE_OK)
    fail(ErrorCode::failed, "this libcurl cannot sign requests to S3; it must be 7.87 or later");
  curl().set(handle, CURLOPT_USERNAME, credentials.key_id.c_str());
  curl().set(handle, CURLOPT_PASSWORD, credentials.secret.c_str());
  // Amazon demands this header, which libcurl 7.88 signs if it is given but never adds.
  headers.push_back("x-amz-content-sha256: " + sha256_of(exchange.body));
  if (!credentials.token.empty()) headers.push_back("x-amz-security-token: " + credentials.token);
}

void set_method(CURL* handle, const Exchange& exchange, std::vector<std::string>& headers) {
  if (exchange.method == "HEAD") {
    curl().set(handle, CURLOPT_NOBODY, 1L);
  } else if (exchange.method != "GET") {
    curl().set(handle, CURLOPT_CUSTOMREQUEST, exchange.method.c_str());
  }
  if (exchange.method != "PUT" && exchange.method != "POST") return;
  curl().set(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange.body.size()));
  curl().set(handle, CURLOPT_POSTFIELDS, exchange.body.empty() ? "" : exchange.body.data());
  headers.emplace_back("content-type: application/octet-stream");
}

}  // namespace

Answer perform(const Exchange& exchange, const Settings& settings) {
  const std::unique_ptr<CURL, decltype(&Handles::give_back)> owned(Handles::shared().take(),
                                                                   Handles::give_back);
  CURL* handle = owned.get();
  const auto set = [&](CURLoption option, auto value) { curl().set(handle, option, value); };
  std::vector<std::string> headers = exchange.headers;
  set_method(handle, exchange, headers);
  if (settings.credentials) sign(handle, exchange, *settings.credentials, headers);
  std::vector<curl_slist> list(headers.size());
  for (std::size_t i = 0; i < list.size(); ++i)
    list[i] = {headers[i].data(), i + 1 < list.size() ? &list[i + 1] : nullptr};

  Receiver receiver{.largest = exchange.largest_answer};
  std::array<char, CURL_ERROR_SIZE> words{};
  set(CURLOPT_URL, exchange.url.c_str());
  // A key may have `..` in it, which is no step up.
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTPHEADER, list.empty() ? nullptr : list.data());
  set(CURLOPT_USERAGENT, fmt::format("schedd/{}", version()).c_str());
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  set(CURLOPT_BUFFERSIZE, kReceiveBytes);
  set(CURLOPT_ERRORBUFFER, words.data());
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &receiver);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &receiver);
  if (!settings.ca_bundle.empty()) {
    set(CURLOPT_CAINFO, settings.ca_bundle.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }

  const CURLcode code = curl().run(handle);
  Answer answer = std::move(receiver.answer);
  curl().get(handle, CURLINFO_RESPONSE_CODE, &answer.status);
  curl_off_t began_us = 0;
  curl().get(handle, CURLINFO_PRETRANSFER_TIME_T, &began_us);
  const bool never_connected = code == CURLE_OPERATION_TIMEDOUT && began_us == 0;
  answer.trouble = never_connected ? Trouble::unreachable : trouble_of(code);
  answer.complaint = words.front() != '\0' ? words.data() : curl().explain(code);
  if (code == CURLE_WRITE_ERROR) answer.complaint = "its answer is larger than what was asked for";
  return answer;
}

}  // namespace schedd::s3
