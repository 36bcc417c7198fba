"""Ruby, with Bundler."""

from shiftline.ecosystems.common.migrations import stepping_back
from shiftline.ecosystems.common.packages import PackageManager, updating
from shiftline.ecosystems.protocol import (
    C_COMPILER,
    Code,
    Discovery,
    Downloads,
    Ecosystem,
    FileNames,
    LockFormat,
    Migrations,
    Packages,
    Runtime,
    Suites,
    lazy,
)
from shiftline.ecosystems.ruby.risks import RISKS

_BUNDLER = PackageManager(
    ("Gemfile", "*.gemspec"),
    "bundle add --skip-install",
    "--group development",
    versioned=lambda name, version: [name, "--version", version],
    adds_one_at_a_time=True,
    update=updating("bundle lock --conservative --update"),
    prefers_update=True,
    without_code="export BUNDLE_PLUGINS=false",
    entry=r"""\s*gem ['"][\w.-]+['"](, ['"]<version>['"])*(, require: false)?""",
)

ECOSYSTEM = Ecosystem(
    "ruby",
    files=FileNames(
        manifests=("Gemfile", "gems.rb", "*.gemspec"),
        locks=("Gemfile.lock", "gems.locked"),
        install_settings=(".ruby-version", "**/.bundle/config"),
        check_settings=("Rakefile", ".rspec", ".rubocop.yml"),
        schemas=("**/db/migrate/", "schema.rb"),
    ),
    discovery=Discovery(
        marker="Gemfile",
        plan=lazy(__name__, "proposal.plan"),
        routine=r"gem|bundle( -\S+)*$",
        tools=("bundle",),
        homes={"ruby": """ruby -e "print RbConfig::CONFIG['prefix']" """},
    ),
    packages=Packages(
        runtime="ruby",
        programs=("bundle", "gem"),
        managers=(
            _BUNDLER._replace(lock_file="Gemfile.lock", lock="bundle lock", after_adding="bundle lock"),
            _BUNDLER,
        ),
        locks=(
            LockFormat(
                ("Gemfile.lock", "gems.locked"), lazy(__name__, "locks.read"), lazy(__name__, "registry.registry")
            ),
        ),
        downloads=Downloads(
            variables=r"bundle_(mirror__\w+|ssl_ca_cert)",
            home_files=(".gemrc",),
            no_retries={"BUNDLE_RETRY": "0"},
            caches=("home/.bundle/cache",),
        ),
        failures={"wrong toolchain": "Your Ruby version is", "missing package": "Could not find gem"},
    ),
    suites=Suites(
        summaries={
            "rspec": r"^(?P<ran>\d+) examples?, \d+ failures?(?:, (?P<skipped>\d+) pending)?",
            "minitest": r"^(?P<ran>\d+) (?:runs|tests), \d+ assertions(?:.*?(?P<skipped>\d+) skips)?",
        }
    ),
    code=Code(
        suffixes=(".rb",),
        skips=r"^\s*skip\b(?! *=)",
        redefining=(".rb",),
        linters="rubocop|sorbet",
        silences_line=r"#\s*rubocop:disable",
        changes_schema=r"\b(add|remove|rename|change)_column :|\b(create|drop)_table :",
        migrators=("rails", "rake"),
    ),
    risks=RISKS,
    runtime=Runtime(
        "ruby",
        "ruby",
        usual="3.4",
        # This build compiles gems only with the compiler of its own prefix.
        beside=C_COMPILER,
        programs=("bundle", "gem"),
        version_files=(".ruby-version",),
        before_version="ruby-",
        actions={"ruby/setup-ruby": "ruby-version"},
        pins={"Gemfile": r"""^ruby[ (]+(?:["'](\d+\.\d+\.\d+)["']|file:|File\.read)"""},
        ranges={"Gemfile": r"^ruby[ (]+([^#\n]+)"},
    ),
    migrations=Migrations(
        ledgers="ar_internal_metadata",
        rewrites=r"\.(update(_all|_columns?|_attributes?)?|(delete|destroy)(_all)?|create|save|(insert|upsert)_all)\b",
        way_back=r"^ *def (self\.)?down\b.*?(?=^ *def |\Z)",
        rollback=stepping_back({r"\b(?:rails|rake)\b.* (db:(?:migrate|prepare))(?!\S)": "db:rollback STEP={count}"}),
    ),
)
