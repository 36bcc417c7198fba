"""Asks a gem server about a gem, with Bundler's mirrors and logins."""

import json
import shlex
from collections import defaultdict

from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Answer, Registry, Release

# No command of Bundler prints a release's date. Only the gem itself shows whether it has an extension or a plug-in.
_SCRIPT = """
name, version, source, *platforms = ARGV
remote = Bundler::Source::Rubygems::Remote.new(URI(source.empty? ? Gem.sources.first.uri.to_s : source))
fetch = ->(path) { Gem::RemoteFetcher.fetcher.fetch_path("#{remote.uri.to_s.chomp("/")}/#{path}") }
Dir.chdir(ENV["ANSWER"])
File.binwrite("versions.json", fetch.("api/v1/versions/#{name}.json"))
runs_code = platforms.any? do |platform|
  File.binwrite("gem", fetch.("gems/#{[name, version, *([platform] - ["ruby"])].join("-")}.gem"))
  gem = Gem::Package.new("gem")
  gem.spec.extensions.any? || (gem.contents + gem.spec.files).any? { |path| path.include?("rubygems_plugin") }
end
File.delete("gem") if platforms.any?
File.write("asked.json", JSON.generate({version: version, source: source, runs_code: runs_code}))
"""


def registry() -> Registry:
    return Registry(_ask, _read)


def _ask(package: Locked, setup: str) -> str:
    platforms = sorted(package.addresses) if package.version else []
    arguments = shlex.join([_SCRIPT, "--", package.name, package.version, package.source, *platforms])
    return f"ruby -rbundler -rjson -ruri -rrubygems/package -rrubygems/remote_fetcher -e {arguments}"


def _read(answer: Answer) -> dict[str, Release]:
    asked = json.loads(answer["asked.json"])
    by_version = defaultdict(list)
    for gem in json.loads(answer["versions.json"]):
        by_version[gem["number"]].append(gem)
    return {
        version: Release(
            published=max(gem["created_at"] for gem in gems),
            checksums=frozenset(f"sha256:{gem['sha']}" for gem in gems),
            addresses=frozenset(gem["platform"] for gem in gems),
            sources=frozenset([asked["source"]]),
            runs_code=asked["runs_code"] if version == asked["version"] else None,
        )
        for version, gems in by_version.items()
    }
