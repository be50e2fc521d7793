// Every command's flags. The only file that sees CLI11.
#include "fovea/cli/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <memory>
#include <string>

#include "fovea/cli/devices.h"
#include "fovea/cli/draw.h"
#include "fovea/cli/extract.h"
#include "fovea/cli/formats.h"
#include "fovea/cli/load.h"
#include "fovea/cli/match.h"
#include "fovea/cli/match_all.h"
#include "fovea/cli/option_flags.h"
#include "fovea/cli/usage_error.h"
#include "fovea/core/version.h"

namespace fovea::cli {
namespace {

// An empty value is usually an unset shell variable, and must not pass for an absent flag.
CLI::Option* AddValue(CLI::App& app, const std::string& name, const std::string& value_name,
                      const std::string& help, const std::function<void(const std::string&)>& set) {
  return app.add_option_function<std::string>(name, set, help)
      ->type_name(value_name)
      ->check([](const std::string& text) { return text.empty() ? "the value is empty" : ""; });
}

// CLI11 would take --upsample=false for an absent flag.
CLI::Option* AddSwitch(CLI::App& app, const std::string& name, const std::string& help,
                       const std::function<void()>& set) {
  return app.add_flag_callback(name, set, help)->disable_flag_override();
}

// A switch also gets its opposite, and gives `set` "true" or "false".
void AddOption(CLI::App& app, const OptionFlag& flag, const std::string& help,
               const std::function<void(const std::string&)>& set) {
  if (flag.value.empty()) {
    AddSwitch(app, "--" + flag.name, help, [set] { set("true"); });
    AddSwitch(app, "--no-" + flag.name, "", [set] { set("false"); })->group("");
  } else {
    AddValue(app, "--" + flag.name, flag.value, help, set);
  }
}

template <typename Text>
auto Into(Text& target) {
  return [&target](const std::string& text) { target = text; };
}

template <typename Number>
Number Parse(const std::string& flag, const std::string& text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most) {
    return value;
  }
  throw UsageError(
      fmt::format("{} takes a number from {} to {}, not \"{}\"", flag, least, most, text));
}

template <typename Target, typename Number>
CLI::Option* AddNumber(CLI::App& app, const std::string& name, const std::string& value_name,
                       const std::string& help, Target& target, Number least, Number most) {
  return AddValue(app, name, value_name, help, [=, &target](const std::string& text) {
    target = Target(Parse(name, text, least, most));
  });
}

void AddAccessFlags(CLI::App& app, client::Settings& settings, CLI::Option* server) {
  const auto tls = [&settings]() -> client::TlsSettings& {
    return settings.tls ? *settings.tls : settings.tls.emplace();
  };
  const auto add_tls = [&](const char* name, const char* value_name, const char* help, auto field) {
    return AddValue(app, name, value_name, help,
                    [tls, field](const std::string& text) { tls().*field = text; })
        ->needs(server);
  };
  AddSwitch(app, "--tls", "Use TLS, as every --tls-* flag does", tls)->needs(server);
  add_tls("--tls-ca", "FILE", "Trust this authority in place of the system's",
          &client::TlsSettings::ca_file);
  CLI::Option* cert = add_tls("--tls-cert", "FILE", "This client's certificate, for mutual TLS",
                              &client::TlsSettings::cert_file);
  CLI::Option* key =
      add_tls("--tls-key", "FILE", "That certificate's key", &client::TlsSettings::key_file);
  cert->needs(key);
  key->needs(cert);
  add_tls("--tls-server-name", "NAME", "The name to expect in the server's certificate",
          &client::TlsSettings::server_name);
  AddValue(app, "--token-file", "FILE", "Send the bearer token in this file",
           Into(settings.token_file))
      ->needs(server);
}

// Returns --server.
CLI::Option* AddServerFlags(CLI::App& app, ServerChoice& choice, const std::string& server_help) {
  app.option_defaults()->group("Server");
  CLI::Option* server = AddValue(app, "--server", "ADDRESS", server_help, Into(choice.address));
  AddAccessFlags(app, choice.settings, server);
  return server;
}

// For a command that starts a server unless it is given some. Returns --server.
CLI::Option* AddOwnServerFlags(CLI::App& app, ServerChoice& choice) {
  CLI::Option* server = AddServerFlags(
      app, choice, "HOST:PORT or unix:PATH, or several with commas (default: start a server)");
  AddValue(app, "--devices", "CHOICE", "For its own server: auto, gpu, cpu, all, or such as 0,1",
           Into(choice.devices))
      ->excludes(server);
  return server;
}

void AddRetryFlags(CLI::App& app, client::Settings& settings, CLI::Option* server) {
  AddValue(app, "--timeout", "SECONDS",
           "Give up on unfinished work after this long (default: never)",
           [&settings](const std::string& text) {
             const Seconds seconds(Parse("--timeout", text, 0.001, 1e8));
             settings.timeout = std::chrono::ceil<std::chrono::milliseconds>(seconds);
           });
  AddNumber(
      app, "--retries", "N",
      fmt::format("Retries in a row before giving up (default {})", settings.retry.max_retries),
      settings.retry.max_retries, 0U, 1'000'000U);
  app.add_flag("--wait-for-server", settings.retry.wait_for_server,
               "Retry even if the server has never answered")
      ->needs(server);
}

void AddRequestFlags(CLI::App& app, RequestArguments& request, FlagValues& values) {
  AddValue(app, "--mask", "FILE", "Find nothing where this image is black", Into(request.mask));
  AddValue(app, "--keypoints", "FILE.npz", "Describe these keypoints, and detect none",
           Into(request.keypoints));
  app.footer("Every switch of an algorithm has an opposite, such as --no-upsample.");
  for (const OptionFlag& flag : ExtractFlags()) {
    const std::string name = flag.name;
    if (app.get_option_no_throw("--" + name) != nullptr) continue;
    // A flag that several algorithms have is listed once, with a line for each.
    const auto count = std::ranges::count(ExtractFlags(), name, &OptionFlag::name);
    std::string help;
    for (const OptionFlag& each : ExtractFlags()) {
      if (each.name == name)
        help += count == 1 ? each.help() : fmt::format("\n{}: {}", each.owner, each.help());
    }
    app.option_defaults()->group(flag.owner.empty() ? "Every algorithm"
                                 : count > 1        ? "Several algorithms"
                                                    : "For " + std::string(flag.owner));
    AddOption(app, flag, help.substr(count == 1 ? 0 : 1), [&values, name](const std::string& text) {
      if (values.emplace(name, text).second) return;
      throw UsageError(fmt::format("give --{0} or --no-{0}, not both", name));
    });
  }
}

void AddFormatFlags(CLI::App& app, FormatFlags& flags) {
  app.option_defaults()->group("Formats");
  AddValue(app, "--format", "NAME",
           "npz (the default), or with its preset: colmap, colmap-text, hloc or opensfm",
           Into(flags.format));
  CLI::Option* mode =
      AddValue(app, "--camera-mode", "NAME",
               "colmap: auto (the default, by EXIF), single, per-folder or per-image",
               Into(flags.camera_mode));
  CLI::Option* model =
      AddValue(app, "--camera-model", "NAME", "colmap: such as OPENCV (default SIMPLE_RADIAL)",
               Into(flags.camera_model));
  CLI::Option* params =
      AddValue(app, "--camera-params", "X,Y,...", "colmap: the model's parameters, if known",
               Into(flags.camera_params));
  AddValue(app, "--camera-id", "N", "colmap: use this camera of the database",
           Into(flags.camera_id))
      ->excludes(mode, model, params);
  AddValue(app, "--oris", "UNIT", "hloc: radians (the default) or degrees", Into(flags.oris));
}

void AddExtract(CLI::App& root, Command& chosen) {
  const auto arguments = std::make_shared<ExtractArguments>();
  const auto values = std::make_shared<FlagValues>();
  const auto format = std::make_shared<FormatFlags>();
  CLI::App& app = *root.add_subcommand("extract", "Write the features of images to files");
  app.add_option("PATH", arguments->paths, "Image files, or folders to search for them")
      ->type_name("")
      ->required();
  AddValue(app, "-o,--output", "DIR", "Write DIR/NAME.npz for each image, or as --format says",
           Into(arguments->output))
      ->required();
  AddValue(app, "--image-list", "FILE", "Take only these images of the folder, a name on each line",
           Into(arguments->image_list));
  app.add_flag("--skip-existing", arguments->skip_existing,
               "Pass over images that have their features");
  app.add_flag("-q,--quiet", arguments->quiet, "Show no progress bar and no summary");
  CLI::Option* masks =
      AddValue(app, "--masks", "DIR", "Mask each image with DIR/NAME.png", Into(arguments->masks));
  AddRequestFlags(app, arguments->request, *values);
  masks->excludes("--mask");
  AddFormatFlags(app, *format);
  AddRetryFlags(app, arguments->server.settings, AddOwnServerFlags(app, arguments->server));
  app.callback([&chosen, arguments, values, format] {
    arguments->request.options = BuildOptions(*values);
    arguments->format = ChooseFormat(*format, arguments->output, arguments->request.options);
    chosen = [arguments](Console& console) { return Extract(*arguments, console); };
  });
}

// These need no server to be checked.
void SetInRange(const OptionFlag& flag, const std::string& text,
                google::protobuf::Message& options) {
  if (!flag.value.empty()) Parse("--" + flag.name, text, flag.option.least, flag.option.most);
  SetField(flag, text, options);
}

// Help gives as the defaults what `options` holds now.
void AddMatchFlags(CLI::App& app, v1::MatchOptions& options) {
  app.option_defaults()->group("Matching");
  for (const OptionFlag& flag : MatchFlags(options)) {
    AddOption(app, flag, flag.help(), [flag, &options](const std::string& text) {
      SetInRange(flag, text, options);
      if (options.has_mutual() && !options.mutual()) options.clear_two_way_ratio();
    });
    if (!flag.value.empty()) continue;
    app.get_option("--no-" + flag.name)
        ->group("Matching")
        ->description("The opposite")
        ->excludes("--" + flag.name);
  }
  app.get_option("--no-mutual")->excludes("--two-way-ratio");
}

// `options` is set now if the command verifies by default.
void AddVerifyFlags(CLI::App& app, std::optional<v1::VerifyOptions>& options) {
  app.option_defaults()->group("Verification");
  // CLI11 runs these in the order in which they are added.
  AddValue(
      app, "--verify", "MODEL",
      fmt::format("auto, fundamental, homography, essential or none (default {})",
                  options ? "auto" : "none"),
      [&options](const std::string& text) {
        if (text == "none") return options.reset();
        std::string name = "GEOMETRY_MODEL_";
        for (const unsigned char letter : text) name += static_cast<char>(std::toupper(letter));
        v1::GeometryModel model{};
        if (!v1::GeometryModel_Parse(name, &model) || model == v1::GEOMETRY_MODEL_UNSPECIFIED) {
          throw UsageError(fmt::format(
              "--verify takes auto, fundamental, homography, essential or none, not \"{}\"", text));
        }
        options.emplace().set_model(model);
      });
  for (const OptionFlag& flag : VerifyFlags()) {
    AddOption(app, flag, flag.help(), [flag, &options](const std::string& text) {
      if (!options) throw UsageError(fmt::format("--{} needs --verify with a model", flag.name));
      SetInRange(flag, text, *options);
    });
  }
}

// Sends those who give `fovea match` a whole collection to the command for that.
void RefuseCollection(const CLI::App& match) {
  const auto is_folder = [&](const char* name) {
    std::error_code ignored;
    return match.count(name) > 0 &&
           std::filesystem::is_directory(match[name]->results().front(), ignored);
  };
  const std::vector<std::string> more = match.remaining();
  const bool more_files =
      !more.empty() && std::ranges::none_of(more, [](auto& each) { return each.starts_with('-'); });
  const bool only_a_list = match.count("--pairs") > 0 && match.count("B") == 0;
  if (is_folder("A") || is_folder("B") || more_files || only_a_list) {
    throw UsageError(
        "fovea match takes two files; for a collection, run fovea extract IMAGES -o DIR and then "
        "fovea match-all DIR, with --pair-list FILE if you have a list of pairs");
  }
}

void AddMatch(CLI::App& root, Command& chosen) {
  const auto arguments = std::make_shared<MatchArguments>();
  const auto values = std::make_shared<FlagValues>();
  CLI::App& app = *root.add_subcommand("match", "Match the features of two images");
  AddValue(app, "A", "", "An image or a feature file", Into(arguments->files[0]))->required();
  AddValue(app, "B", "", "Another, to search for A's features", Into(arguments->files[1]))
      ->required();
  AddValue(app, "-o,--output", "FILE.npz", "Write the matches", Into(arguments->output));
  CLI::Option* draw =
      AddValue(app, "--draw", "FILE.png", "Draw them, as PNG or JPEG", Into(arguments->picture));
  AddValue(app, "--image-a", "FILE", "The image to draw, if A is a feature file",
           Into(arguments->images[0]))
      ->needs(draw);
  AddValue(app, "--image-b", "FILE", "The same for B", Into(arguments->images[1]))->needs(draw);
  app.add_flag("-q,--quiet", arguments->quiet, "Show no summary");
  AddMatchFlags(app, arguments->options.match);
  AddVerifyFlags(app, arguments->options.verify);
  AddNumber(app, "--focal-length", "PIXELS", "Of both images (default: from their EXIF, if any)",
            arguments->focal_length_px, 0.001, 1e9);
  app.option_defaults()->group("Extraction");
  AddRequestFlags(app, arguments->request, *values);
  AddRetryFlags(app, arguments->server.settings, AddOwnServerFlags(app, arguments->server));
  app.callback([&chosen, &app, arguments, values] {
    RefuseCollection(app);
    arguments->request.options = BuildOptions(*values);
    chosen = [arguments](Console& console) { return MatchFiles(*arguments, console); };
  });
}

void AddPairingFlags(CLI::App& app, PairingFlags& flags) {
  app.option_defaults()->group("Pairs");
  CLI::Option* method =
      AddValue(app, "--pairing", "NAME", "exhaustive (the default), sequential, spatial or similar",
               Into(flags.method));
  CLI::Option* neighbours =
      AddNumber(app, "--neighbours", "N", "How many partners each image seeks", flags.neighbours,
                1U, 1'000'000'000U);
  AddValue(app, "--images", "DIR", "spatial: the photographs, if the project has no positions",
           Into(flags.images));
  AddValue(app, "--pair-list", "FILE", "Match these pairs, with two names on each line",
           Into(flags.list))
      ->excludes(method, neighbours);
}

void AddMatchAll(CLI::App& root, Command& chosen) {
  const auto arguments = std::make_shared<MatchAllArguments>();
  CLI::App& app = *root.add_subcommand("match-all", "Match and verify a whole collection");
  AddValue(app, "DIR", "", "The folder that fovea extract wrote, or a tool's own project",
           Into(arguments->folder))
      ->required();
  AddValue(app, "--format", "NAME", "npz, colmap, hloc or opensfm (default: what DIR holds)",
           Into(arguments->format));
  app.add_flag("-q,--quiet", arguments->quiet, "Show no progress bar and no summary");
  AddPairingFlags(app, arguments->pairing);
  arguments->options.match.set_two_way_ratio(true);
  AddMatchFlags(app, arguments->options.match);
  AddVerifyFlags(app, arguments->options.verify);
  AddRetryFlags(app, arguments->server.settings, AddOwnServerFlags(app, arguments->server));
  app.footer(
      "Pairs that are done are skipped, so the same command resumes or extends a run.\n"
      "Where a tool has other defaults, such as COLMAP's --max-distance, its format takes those.");
  app.callback([&chosen, arguments] {
    chosen = [arguments](Console& console) { return MatchAll(*arguments, console); };
  });
}

void AddDraw(CLI::App& root, Command& chosen) {
  const auto arguments = std::make_shared<DrawArguments>();
  const auto values = std::make_shared<FlagValues>();
  CLI::App& app = *root.add_subcommand("draw", "Draw an image's keypoints on it");
  AddValue(app, "IMAGE", "", "An image file", Into(arguments->image))->required();
  AddValue(app, "-o,--output", "FILE.png", "The picture, as PNG or JPEG", Into(arguments->output))
      ->required();
  AddValue(app, "--features", "FILE.npz", "Draw this feature file, and extract nothing",
           Into(arguments->features));
  app.add_flag("-q,--quiet", arguments->quiet, "Show no summary");
  AddRequestFlags(app, arguments->request, *values);
  AddRetryFlags(app, arguments->server.settings, AddOwnServerFlags(app, arguments->server));
  app.callback([&chosen, arguments, values] {
    arguments->request.options = BuildOptions(*values);
    chosen = [arguments](Console& console) { return Draw(*arguments, console); };
  });
}

void AddLoad(CLI::App& root, Command& chosen) {
  constexpr double kLongestSeconds = 1e7;
  const auto arguments = std::make_shared<LoadArguments>();
  const auto values = std::make_shared<FlagValues>();
  CLI::App& app = *root.add_subcommand("load", "Measure a server's throughput and latency");
  app.add_option("IMAGE", arguments->paths, "Image files, or folders of them, to send in turn")
      ->type_name("")
      ->required();
  CLI::Option* concurrency = AddNumber(app, "--concurrency", "N",
                                       "Closed loop: keep N images in flight (default 8 a server)",
                                       arguments->concurrency, 1U, 20'000U);
  CLI::Option* rate = AddNumber(app, "--rate", "N", "Open loop: start N images a second",
                                arguments->rate, 0.001, 1e6);
  rate->excludes(concurrency);
  AddNumber(app, "--sweep", "MS", "Find the highest rate with p99 within MS milliseconds",
            arguments->sweep_p99_ms, 0.001, 1e7)
      ->excludes(rate);
  AddNumber(app, "--duration", "SECONDS", "Of the run, or of each step of a sweep (default 10)",
            arguments->duration, 0.001, kLongestSeconds);
  AddNumber(app, "--warmup", "SECONDS", "The same load first, not counted (default 1)",
            arguments->warmup, 0.0, kLongestSeconds);
  AddNumber(app, "--timeout", "SECONDS", "An image that takes longer has failed (default 60)",
            arguments->timeout, 0.001, kLongestSeconds);
  AddNumber(app, "--connections", "N", "In all (default 4 a server)", arguments->connections, 1U,
            1024U);
  app.add_flag("--batch", arguments->batch, "Use a stream a connection, not a call an image");
  app.add_flag("--raw", arguments->raw, "Decode the images first, and send grey pixels");
  app.add_flag("--json", arguments->json, "Print the report as one JSON object");
  AddValue(app, "--html", "FILE", "Also write it as a page with charts", Into(arguments->html));
  app.add_flag("-q,--quiet", arguments->quiet, "Show no live figures");
  AddRequestFlags(app, arguments->request, *values);
  AddOwnServerFlags(app, arguments->server);
  app.callback([&chosen, arguments, values] {
    arguments->request.options = BuildOptions(*values);
    chosen = [arguments](Console& console) { return Load(*arguments, console); };
  });
}

void AddDevices(CLI::App& root, Command& chosen) {
  const auto choice = std::make_shared<ServerChoice>();
  CLI::App& app = *root.add_subcommand("devices", "List OpenCL devices");
  AddRetryFlags(
      app, choice->settings,
      AddServerFlags(app, *choice, "List this server's devices in place of this machine's"));
  app.callback([&chosen, choice] {
    chosen = [choice](Console& console) { return ShowDevices(*choice, console); };
  });
}

// Help without CLI11's lists of the flags that each flag needs and excludes.
class PlainHelp : public CLI::Formatter {
 public:
  PlainHelp() { column_width(30); }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
};

}  // namespace

Command ParseCommandLine(int argc, const char* const* argv) {
  Command chosen;
  CLI::App app("Image features, matching and verification on OpenCL devices.", "fovea");
  app.formatter(std::make_shared<PlainHelp>());
  app.set_version_flag("--version", fmt::format("fovea {}", Version()));
  app.require_subcommand(0, 1);
  AddExtract(app, chosen);
  AddMatch(app, chosen);
  AddMatchAll(app, chosen);
  AddDraw(app, chosen);
  AddLoad(app, chosen);
  AddDevices(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return [](Console&) { return 0; };
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    if (app.got_subcommand("match")) RefuseCollection(*commands[0]);
    if (app.got_subcommand("match-all") &&
        std::ranges::count(commands[0]->remaining(), "--pairs") > 0) {
      throw UsageError("fovea match-all takes a list of pairs as --pair-list FILE");
    }
    throw UsageError(fmt::format("{}; see fovea {}--help", error.what(),
                                 commands.empty() ? "" : commands[0]->get_name() + " "));
  }
  if (!chosen) throw UsageError("name a command, such as extract or devices; see fovea --help");
  return chosen;
}

}  // namespace fovea::cli
