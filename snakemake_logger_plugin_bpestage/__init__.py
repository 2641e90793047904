"""Snakemake finds a logger by this package's name. The profiles ask for it with `logger`."""

from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase


class LogHandler(LogHandlerBase):
    has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        from bpestage.cli.terminal.run_view import RunView

        wanted = self.common_settings
        self._view = RunView(wanted.dryrun, bool(wanted.quiet)) if self.writes_to_stream else None

    @property
    def writes_to_stream(self) -> bool:
        """If not, Snakemake prints its own output, as the user has asked."""
        wanted = self.common_settings
        return not (wanted.verbose or wanted.printshellcmds or wanted.debug_dag)

    def emit(self, record: LogRecord) -> None:
        if self._view:
            self._view.show(record)

    def close(self) -> None:
        if view := getattr(self, "_view", None):
            self._view = None
            view.finish()
        super().close()
