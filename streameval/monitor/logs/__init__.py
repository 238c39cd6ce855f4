"""Reads a monitor's logs, so that each line counts once through rotations and restarts.

scanner     lists the files
log_file    opens one, and gives its fingerprint and checksums
registry    stores the offset that each distinct file has been read to
tracker     matches the listed files to the registry's entries
harvester   reads each file on from its offset
parsers     turn text and tables into `events`, which `containers` may unwrap
feed        puts the files and pipes of one input together
migration   upgrades the positions in older folders
"""

from streameval.monitor.logs.events import Events
from streameval.monitor.logs.feed import Feed, FeedOptions, records_as_events, table_as_events
from streameval.monitor.logs.scanner import MissingLogError, refuse_overlap

__all__ = ["Events", "Feed", "FeedOptions", "MissingLogError", "records_as_events", "refuse_overlap", "table_as_events"]
