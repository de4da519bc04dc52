//! The members of a cluster. Each has a self-signed certificate, which the others pin.

use tallix_mpc::Protocol;
use zeroize::Zeroizing;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub certificate_pem: String,
    pub certificate_der: Vec<u8>,
}

/// A member with its private key.
#[derive(Clone)]
pub struct Credentials {
    pub member: Member,
    pub(crate) key_pem: Zeroizing<String>,
}

impl Credentials {
    pub fn generate(name: &str) -> Result<Self, rcgen::Error> {
        let (key, mut parameters) = (rcgen::KeyPair::generate()?, rcgen::CertificateParams::new([name.to_owned()])?);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        let certificate = parameters.self_signed(&key)?;
        let member = Member {
            name: name.into(),
            certificate_pem: certificate.pem(),
            certificate_der: certificate.der().to_vec(),
        };
        Ok(Self { member, key_pem: key.serialize_pem().into() })
    }
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub protocol: Protocol,
    /// The evaluators and then the helper, each with its `host:port`.
    pub parties: Vec<(Member, String)>,
    pub clients: Vec<Member>,
}

impl Cluster {
    /// The index of the party whose certificate this is.
    pub fn party_with(&self, certificate_der: &[u8]) -> Option<usize> {
        self.parties.iter().position(|(party, _)| party.certificate_der == certificate_der)
    }

    pub fn client_with(&self, certificate_der: &[u8]) -> Option<&Member> {
        self.clients.iter().find(|client| client.certificate_der == certificate_der)
    }

    /// Feeds what all parties must agree on to a digest.
    pub fn add_to_digest(&self, hasher: &mut blake3::Hasher) {
        hasher.update(blake3::hash(self.protocol.to_string().as_bytes()).as_bytes());
        for (party, _) in &self.parties {
            hasher.update(blake3::hash(&party.certificate_der).as_bytes());
        }
    }
}
