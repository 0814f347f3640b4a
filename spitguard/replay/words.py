"""The words of call records, in English, German, French, Spanish, Italian, Portuguese, Dutch and Polish."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Way = Literal["in", "missed", "out", "internal", "unsaid"]
"""`missed` is any incoming call that nobody took. With `unsaid`, only the numbers can tell."""


def spellings(words: str) -> list[str]:
    """Each word, then without its accents, then as it reads from a file that is not Unicode."""
    return list(
        dict.fromkeys(
            spelling
            for word in words.split()
            for form in (word, unicodedata.normalize("NFKD", word))
            for spelling in (word, form.encode("ascii", "ignore").decode())
            if spelling
        )
    )


_DAY = "date calldate startdate datum fecha data"
_HOUR = (
    "time starttime calltime uhrzeit zeit anrufzeit startzeit heure heuredappel heuredelappel hora "
    "horadellamada horadelallamada horadachamada ora orario orachiamata oradellachiamata tijd tijdstip "
    "oproeptijd godzina czas"
)
_CALL_DURATION = "callduration anrufdauer duréedelappel duracióndelallamada duratachiamata duraçãodachamada"
_DID = "did didddi ddi didnumber"
_DIALLED = (
    "dst destinationnumber finalcalledpartynumber callednumber calleenumber to tonumber callto tono "
    "destination dnis called dialednumber diallednumber bnumber ziel zielrufnummer angerufener anrufan "
    "anrufnach appelé appelvers destinataire destino llamadaa destinazione chiamato chiamataa bestemming "
    "an nach vers para naar à do"
)
_OWN = (
    "eigenerufnummer ownnumber owntelephonenumber outgoingcallerid localnumber numéropropre proprenuméro "
    "númeropropio numeroproprio proprionumero eigennummer eigentelefoonnummer własnynumer numerwłasny"
)
HEADINGS = {
    role: spellings(words)
    for role, words in {
        "start": "start calldate startstamp datetimeorigination starttime startedat started startdate "
        "callstart calltime datetime timestamp when date time timestart calldatetime dateandtime "
        f"datumuhrzeit datumzeit zeitpunkt beginn dateetheure dateheure fechayhora fechahora dataeora "
        f"dataora datahora datumtijd {_HOUR} {_DAY}",
        "time": _HOUR,
        "caller": "caller src calleridnumber callingpartynumber callernumber callingnumber from fromnumber "
        "callfrom fromno source sourcenumber ani cli callerid calling anumber clid anrufer anruferid "
        "anrufernummer anrufvon appelant idappelant iddelappelant appelde llamante iddellamante "
        "iddellamada llamadade origen chiamante idchiamante chiamatada origem iddochamador beller bellerid "
        "von van de da od",
        "other": "number phonenumber phone other remotenumber telephonenumber rufnummer telefonnummer nummer "
        "numéro numérodetéléphone numérodappel número númerodeteléfono númerodetelefone numeroditelefono "
        "telefoonnummer numer numertelefonu telefon téléphone teléfono",
        "callee": f"callee {_DID} {_DIALLED} line user {_OWN}",
        "dialled": _DIALLED,
        "name": "name calleridname callername cnam clid contactname cachedname fromdispname nom nombre nome "
        "naam nazwa",
        "talk_seconds": "talkseconds billsec talktime talkduration talking talkingtime talk talkduraction "
        "billableseconds billedseconds billingduration connectedtime conversationtime gesprächsdauer "
        "gesprächszeit gespräch sprechzeit sprechen conversation enconversation duréedeconversation "
        "duréedelaconversation tempsdeconversation conversación hablando duracióndelaconversación "
        "tiempodeconversación conversazione inconversazione durataconversazione conversação falando "
        "gesprekstijd spreektijd rozmowa czasrozmowy duration durationseconds durationsec durationsecs "
        f"durations {_CALL_DURATION} seconds length dauer durée duración durata duração duur gespreksduur "
        "czastrwania",
        "total": "totalduration totaltime gesamtdauer duréetotale duracióntotal duratatotale",
        "ringing": "ringing ringduration ringtime ringingtime klingeln klingeldauer klingelzeit sonnerie "
        "duréedesonnerie sonando timbrando squillo squilli tocando",
        "answer": "answer answerstamp datetimeconnect answertime answeredat timeanswered",
        "end": "end endstamp endtime endedat timeend",
        "status": "disposition answered status callstatus laststatus result statut état estado stato",
        "direction": "direction calldirection communicationtype richtung kommunikationstyp kommunikationsart "
        "sens typedecommunication dirección tipodecomunicación direzione tipodicomunicazione direção "
        "richting kierunek calltype anruftyp anrufart typedappel tipodellamada tipodichiamata tipochiamata "
        "tipodechamada type typ tipo soort rodzaj",
        "context": "dcontext context",
        "id": "linkedid uniqueid uuid globalcallidcallid callid anrufid",
    }.items()
}
"""Each role, with the headings that stand for it, the best first."""

DAY_HEADINGS, DID_HEADINGS, OWN_NUMBER_HEADINGS = spellings(_DAY), spellings(_DID), spellings(_OWN)
CALL_DURATION_HEADINGS = spellings(_CALL_DURATION)
EXTENSION_HEADINGS = spellings("extension nebenstelle poste extensión interno derivato toestel")
TOTALS = spellings("total totals totale totali totales totaux totaal gesamt summe summen insgesamt razem")

_WAYS: dict[Way, str] = {
    "in": "in i inc incoming inbound received eingehend eingehender eingehende ankommend ankommender eingang "
    "angenommen entrant entrants reçu entrante entrantes recibida entrata ingresso ricevuta entrada "
    "recebida inkomend inkomende przychodzące odebrane",
    "missed": "missed rejected declined blocked refused unanswered voicemail verpasst verpasster entgangen "
    "abgewiesen abgelehnt blockiert manqué rejeté refusé bloqué perdida rechazada bloqueada persa "
    "rifiutata bloccata rejeitada gemist gemiste geweigerd nieodebrane odrzucone",
    "out": "out o outgoing outbound dialed dialled placed ausgehend ausgehender ausgehende abgehend "
    "abgehender ausgang gewählt sortant sortants émis saliente salientes realizada uscita uscente effettuata "
    "saída efetuada uitgaand uitgaande wychodzące",
    "internal": "internal local intern interner interne interna interno wewnętrzne",
    "unsaid": "voice audio video sip voip pstn external extern national international mobile landline "
    "transfer",
}
_WAY_OF_WORD = {word: way for way, words in _WAYS.items() for word in spellings(words)}
_WAY_OF_WORD |= {"answeredexternally": "missed"}  # Android's call that another device took
_NOT = {"not", "no", "non", "nicht", "niet", "não"}
_ANSWERED = re.compile(r"answered|yes|y|true|1|completed?|connected|accepted", re.IGNORECASE)
_UNANSWERED = re.compile(
    r"no(?!rmal).*|un.*|n|false|0|busy|failed|congestion|cancel.*|abandoned|(?:nicht|niet|não|sin) .*",
    re.IGNORECASE,
)


@lru_cache(maxsize=256)
def way_of(cell: str) -> Way | None:
    """What `Inbound Queue`, `CallType.wifiOutgoing` or `MISSED_TYPE` says, or None if that is not known."""
    text = cell[:100].replace("\ufffd", "").rpartition("CallType.")[2]
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    found = {_WAY_OF_WORD[word] for word in (*words, "".join(words)) if word in _WAY_OF_WORD}
    if len(found) > 1:
        found.discard("unsaid")
    if "missed" in found and len(found) > 1:  # it tells how a call ended, whichever way that went
        found.discard("in" if "in" in found else "missed")
    if found == {"in", "out"} and words[0] == "in":  # Italian's "in uscita"
        return "out"
    if found == {"in"} and _NOT.intersection(words):
        return "missed"
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=256)
def was_answered(status: str) -> bool | None:
    """None if the word does not settle it."""
    if _ANSWERED.fullmatch(status):
        return True
    missed = way_of(status) == "missed" and status.lower() != "voicemail"  # a PBX's voicemail answers
    return False if missed or _UNANSWERED.fullmatch(status) else None
