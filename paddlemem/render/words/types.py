"""Growth by type of object."""

from paddlemem.core.i18n import Translator
from paddlemem.core.run.records import TypesGrew
from paddlemem.render.words import units
from paddlemem.render.words.sections import Section, Table


def types_section(grew: TypesGrew, say: Translator) -> Section:
    span = {"start": units.duration(grew.start_s, say), "end": units.duration(grew.end_s, say)}
    rows = tuple((each.name, f"{each.count:+,}", units.size(each.size_bytes)) for each in grew.types)
    table = Table("pm-types", (say("Type"), say("Objects"), say("Growth")), rows, code_columns=(0,))
    return Section(
        say("No variable explains the growth. These types grew in one part of the run, from {start} to {end}.", **span),
        (),
        (table,),
    )
